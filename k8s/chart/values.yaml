# cronjob runs a pass on a schedule. serve stays up, and follows each table's own schedule.
# sidecar runs serve beside the containers in sidecar.writers.
mode: cronjob

# The text of the policy: --set-file policy=policy.yaml
policy: ""
# Or a ConfigMap of your own, with one policy file for each key.
existingPolicy: ""

# Placeholders: no image is published.
image:
  repository: maintainer
  tag: VERSION
  pullPolicy: IfNotPresent
  pullSecrets: []

cronjob:
  schedule: "0 * * * *"
  timeZone: Etc/UTC
  suspend: false
  # More than 1 makes an Indexed Job, with all its Pods at once.
  shards: 1
  # The pass stops after this long. The Job's deadline is five minutes later.
  runMinutes: 50
  # For each shard. Each failure counts towards a table's back-off.
  retries: 1
  # The URL of a Pushgateway, for the metrics.
  pushgateway: ""

sidecar:
  # Your containers, as in a Pod.
  writers: []
  # The sidecar is stopped after the writers, and needs 10 of these seconds.
  terminationGracePeriodSeconds: 60

# For workload identity, annotate this account or name one of your own.
serviceAccount:
  create: true
  name: ""
  annotations: {}
# A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID.
credentialsSecret: ""
# Secrets whose keys become files, for a catalog's token_file, client_secret_file, password_file or keytab.
# The key token of the Secret unity is /var/run/secrets/maintainer/unity/token.
catalogSecrets: []
# A Secret whose keys become variables, such as the SLACK_WEBHOOK that the policy's notify names.
notifySecret: ""
# For serve and the sidecar: Secrets with the key token. The first turns the POST routes on.
# The second makes the pages and the metrics ask for a token.
tokenSecret: ""
pageTokenSecret: ""

# The memory budget is 3/4 of the memory limit, and there is a thread for each CPU of the limit.
resources:
  requests: {cpu: "1", memory: 2Gi}
  limits: {cpu: "2", memory: 2Gi}

# Where sorts spill: the node's disk, of which this much is requested, or with a storage class a volume for each Pod.
spill:
  size: 20Gi
  storageClass: ""

# The user and group. null leaves them to the cluster, as OpenShift requires.
userID: 65532
# Further groups, such as the one that may write to a volume of tables.
supplementalGroups: []
# A number changes the group of every file in every volume. auto sets it only
# for spill.storageClass, and refuses that beside a volume that may hold tables.
fsGroup: auto

extraArgs: []
env: []
# For tables on a volume, or a key file.
volumes: []
volumeMounts: []

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
