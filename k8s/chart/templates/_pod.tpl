{{- define "maintainer.pod" -}}
metadata:
  labels:
    {{- include "maintainer.selector" . | nindent 4 }}
    {{- if ne .Values.mode "cronjob" }}
    maintainer/scrape: "true"
    {{- end }}
    {{- with .Values.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .Values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  restartPolicy: {{ eq .Values.mode "cronjob" | ternary "Never" "Always" }}
  serviceAccountName: {{ include "maintainer.serviceAccount" . }}
  {{- /* A Service called maintainer would otherwise set MAINTAINER_* variables. */}}
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- with .Values.userID }}
    runAsUser: {{ int . }}
    runAsGroup: {{ int . }}
    {{- end }}
    {{- with .Values.supplementalGroups }}
    supplementalGroups: {{ toJson . }}
    {{- end }}
    {{- with include "maintainer.fsGroup" . }}
    fsGroup: {{ . }}
    fsGroupChangePolicy: OnRootMismatch
    {{- end }}
  {{- if eq .Values.mode "sidecar" }}
  {{- if not .Values.sidecar.writers }}{{ fail "mode sidecar needs a container in sidecar.writers" }}{{ end }}
  terminationGracePeriodSeconds: {{ int .Values.sidecar.terminationGracePeriodSeconds }}
  initContainers:
    - {{ include "maintainer.container" . | indent 6 | trim }}
      restartPolicy: Always
  containers: {{- toYaml .Values.sidecar.writers | nindent 4 }}
  {{- else }}
  terminationGracePeriodSeconds: 30
  containers:
    - {{ include "maintainer.container" . | indent 6 | trim }}
  {{- end }}
  volumes:
    - name: maintainer-policy
      configMap: {name: {{ .Values.existingPolicy | default (include "maintainer.name" .) | quote }}}
    - name: maintainer-spill
      {{- if .Values.spill.storageClass }}
      ephemeral:
        volumeClaimTemplate:
          spec:
            accessModes: [ReadWriteOnce]
            storageClassName: {{ quote .Values.spill.storageClass }}
            resources:
              requests: {storage: {{ .Values.spill.size }}}
      {{- else }}
      emptyDir: {sizeLimit: {{ .Values.spill.size }}}
      {{- end }}
    {{- range $index, $secret := .Values.catalogSecrets }}
    - name: maintainer-catalog-{{ $index }}
      secret: {secretName: {{ quote $secret }}}
    {{- end }}
    {{- if and (eq .Values.mode "cronjob") (or .Values.tokenSecret .Values.pageTokenSecret) }}
    {{- fail "tokenSecret and pageTokenSecret need mode serve or sidecar, since a CronJob has no routes" }}
    {{- end }}
    {{- with .Values.tokenSecret }}
    - name: maintainer-token
      secret: {secretName: {{ quote . }}}
    {{- end }}
    {{- with .Values.pageTokenSecret }}
    - name: maintainer-page-token
      secret: {secretName: {{ quote . }}}
    {{- end }}
    {{- with .Values.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- with $value }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
{{- end -}}
