# Rarely written or read. Large files, and few requests.
schedule: "0 3 * * *"
priority: -10
compact: {target_size: 1GiB, min_files: 2, every: 7d}
zorder: {every: 7d}
vacuum: {every: 7d, full_every: 30d}
