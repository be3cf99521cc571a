# yaml-language-server: $schema=../policy.schema.json
# Tables that Spark keeps up to date with MERGE, and that hold personal data.
version: 1

stores:
  - prefix: s3://lake/cdc
    commit: dynamodb      # the lock of Spark's S3DynamoDBLogStore
    dynamodb: {table: delta_log, scheme: s3a}

tables:
  - path: s3://lake/cdc/*
    preset: cdc
    timezone: Europe/Berlin
    window: "Mon-Fri 01:00-05:00; Sat,Sun" # rewrites only while few MERGEs run
    purge:
      erase_within: 30d   # a deleted row is then in no file
