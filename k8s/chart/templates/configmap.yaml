{{- if eq (empty .Values.policy) (empty .Values.existingPolicy) }}
{{- fail "give one policy: either --set-file policy=policy.yaml or --set existingPolicy=CONFIGMAP" }}
{{- end }}
{{- if .Values.policy }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "maintainer.metadata" . | nindent 2 }}
data: {{- dict "policy.yaml" .Values.policy | toYaml | nindent 2 }}
{{- end }}
