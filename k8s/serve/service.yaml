apiVersion: v1
kind: Service
metadata:
  name: maintainer
  labels: {app.kubernetes.io/name: maintainer}
spec:
  selector: {app.kubernetes.io/name: maintainer, app.kubernetes.io/component: serve}
  ports:
    - {name: http, port: 9464, targetPort: maintainer}
