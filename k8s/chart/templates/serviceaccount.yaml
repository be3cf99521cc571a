{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "maintainer.serviceAccount" . }}
  {{- include "maintainer.placement" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- /* It never calls the Kubernetes API. Workload identity brings a token of its own. */}}
automountServiceAccountToken: false
{{- end }}
