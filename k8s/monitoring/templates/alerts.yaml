apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml .Values.labels | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
