# A few large loads a day. Tidy up after each.
schedule: "0 * * * *"
compact: {target_size: 512MiB, min_files: 2}
