# What every base shares: the policy, and the account for workload identity.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - serviceaccount.yaml
configMapGenerator:
  - name: maintainer-policy
    files: [policy.yaml]
    # With a fixed name, `serve` reloads the policy and no Pod has to restart.
    options: {disableNameSuffixHash: true}
