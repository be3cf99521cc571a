apiVersion: v1
kind: ServiceAccount
metadata:
  name: maintainer
# It never calls the Kubernetes API. Workload identity brings a token of its own.
automountServiceAccountToken: false
