# Frequent MERGEs. Smaller files make them cheaper, and each of our commits can
# fail one, so rewrites are rare but not put off for long.
schedule: "*/15 * * * *"
max_defer: 6h
compact: {target_size: 64MiB, every: 1h}
zorder: {every: 24h}
purge: {deleted_ratio: 10%}
