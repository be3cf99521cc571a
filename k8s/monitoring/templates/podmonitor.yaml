apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml .Values.labels | nindent 4 }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {maintainer/scrape: "true"}
  podMetricsEndpoints:
    - port: maintainer
      {{- with .Values.pageTokenSecret }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- end }}
