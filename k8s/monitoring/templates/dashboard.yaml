apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml .Values.dashboardLabels | nindent 4 }}
data: {{- dict "maintainer.json" (.Files.Get "dashboard.json") | toYaml | nindent 2 }}
