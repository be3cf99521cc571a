# yaml-language-server: $schema=../policy.schema.json
# One table, looked after by `serve` beside the stream that writes it.
version: 1

limits:
  memory: 256MiB

tables:
  - path: ${TABLE_PATH:-/data/events}
    name: events
    preset: streaming
    schedule: "@every 5m" # in quotes, as YAML needs for @ and *
