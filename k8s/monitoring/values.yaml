# What your Prometheus selects rules and monitors by, such as {release: kube-prometheus-stack}.
labels: {}
# What Grafana's sidecar selects dashboards by.
dashboardLabels: {grafana_dashboard: "1"}
# Where serve has a token for its pages: a Secret in this namespace, with that under the key token.
pageTokenSecret: ""
