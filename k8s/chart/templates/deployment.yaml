{{- if ne .Values.mode "cronjob" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "maintainer.metadata" . | nindent 2 }}
spec:
  {{- /* Two at once would repeat each other's work, and break the promise of commit: exclusive. */}}
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "maintainer.selector" . | nindent 6 }}
  template: {{- include "maintainer.pod" . | nindent 4 }}
{{- end }}
