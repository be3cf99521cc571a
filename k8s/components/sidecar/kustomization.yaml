# Adds the sidecar to each Deployment or StatefulSet that is labelled maintainer/sidecar: "true".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../common
patches:
  - path: sidecar.yaml
    target: {kind: Deployment|StatefulSet, labelSelector: maintainer/sidecar=true}
