# The number of shards is in three places: completions, parallelism and --shard.
- {op: add, path: /spec/jobTemplate/spec/completionMode, value: Indexed}
- {op: add, path: /spec/jobTemplate/spec/completions, value: 4}
- {op: add, path: /spec/jobTemplate/spec/parallelism, value: 4}
- {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/args/-, value: --shard=4}
# One shard's failure must neither stop the others nor use up their retries.
- {op: move, from: /spec/jobTemplate/spec/backoffLimit, path: /spec/jobTemplate/spec/backoffLimitPerIndex}
- {op: replace, path: /spec/jobTemplate/spec/podFailurePolicy/rules/1/action, value: FailIndex}
