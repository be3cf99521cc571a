# Small appends all day. Merge often, and sort a few times a day.
schedule: "*/10 * * * *"
compact: {target_size: 128MiB, min_files: 10}
zorder: {every: 6h}
checkpoint: {every: 50}
