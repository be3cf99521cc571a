# yaml-language-server: $schema=../policy.schema.json
# A whole lake on S3, for an hourly CronJob or for `serve`.
version: 1

limits:
  memory: 2GiB
  tables_at_once: 2
  run_time: 50m           # so that a pass ends before the next one starts
  rewrite_per_run: 200GiB # what does not fit waits, and gains rank while it does

stores:
  - prefix: s3://lake
    commit: conditional   # right only if every writer sends If-None-Match

audit:
  path: s3://ops/maintainer-audit

defaults:
  vacuum:
    max_delete: 5TiB      # a vacuum that would delete more fails instead

tables:
  # Find every table. Begin with `mode: plan-only`, and read the plans.
  - path: s3://lake/**
    exclude: ["s3://lake/tmp/**", "**/scratch_*"]

  # A later entry overrides an earlier one, key by key.
  - path: s3://lake/archive/*
    preset: archive

  - path: s3://lake/events/clicks
    name: clicks
    preset: streaming
    priority: 10
    compact:
      where: day >= current_date - 7
    zorder:
      by: [user_id, ts]

  # This version was reported to the auditors, and must stay readable.
  - path: s3://lake/finance/ledger
    vacuum:
      keep_versions: [1200]
