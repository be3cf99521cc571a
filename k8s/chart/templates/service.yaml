{{- if ne .Values.mode "cronjob" }}
apiVersion: v1
kind: Service
metadata: {{- include "maintainer.metadata" . | nindent 2 }}
spec:
  selector: {{- include "maintainer.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: maintainer}
{{- end }}
