{{- define "maintainer.container" -}}
name: maintainer
image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
args:
  - {{ eq .Values.mode "cronjob" | ternary "run" "serve" }}
  - --config=/etc/maintainer
  - --spill-dir=/spill
  {{- if eq .Values.mode "cronjob" }}
  - --run-time={{ int .Values.cronjob.runMinutes }}m
  {{- if gt (int .Values.cronjob.shards) 1 }}
  - --shard={{ int .Values.cronjob.shards }}
  {{- end }}
  {{- with .Values.cronjob.pushgateway }}
  - {{ print "--pushgateway=" . | quote }}
  {{- end }}
  {{- else }}
  - --listen=0.0.0.0:9464
  {{- if .Values.tokenSecret }}
  - --token-file=/var/run/secrets/maintainer-token/token
  {{- end }}
  {{- if .Values.pageTokenSecret }}
  - --page-token-file=/var/run/secrets/maintainer-page-token/token
  {{- end }}
  {{- end }}
  {{- range .Values.extraArgs }}
  - {{ quote . }}
  {{- end }}
{{- $env := .Values.env | default list }}
{{- $named := list }}
{{- range $env }}{{ $named = append $named .name }}{{ end }}
{{- /* Uploads to HDFS are gathered there, and the root file system is read-only. */}}
{{- if not (has "TMPDIR" $named) }}
{{- $env = prepend $env (dict "name" "TMPDIR" "value" "/spill") }}
{{- end }}
{{- if not (has "MAINTAINER_THREADS" $named) }}
{{- $limit := dict "resourceFieldRef" (dict "resource" "limits.cpu") }}
{{- $env = prepend $env (dict "name" "MAINTAINER_THREADS" "valueFrom" $limit) }}
{{- end }}
env: {{- toYaml $env | nindent 2 }}
{{- with list .Values.credentialsSecret .Values.notifySecret | compact | uniq }}
envFrom:
  {{- range . }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- if ne .Values.mode "cronjob" }}
ports:
  - {name: maintainer, containerPort: 9464}
{{- /* Patient, since a rewrite can use all of the CPU limit. */}}
livenessProbe:
  httpGet: {path: /healthz, port: maintainer}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}
{{- /* A sidecar's readiness would count against the writer's. */}}
{{- if eq .Values.mode "serve" }}
readinessProbe:
  httpGet: {path: /readyz, port: maintainer}
  timeoutSeconds: 5
{{- end }}
resources: {{- include "maintainer.resources" . | nindent 2 }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: maintainer-policy, mountPath: /etc/maintainer, readOnly: true}
  - {name: maintainer-spill, mountPath: /spill}
  {{- range $index, $secret := .Values.catalogSecrets }}
  - {name: maintainer-catalog-{{ $index }}, mountPath: /var/run/secrets/maintainer/{{ $secret }}, readOnly: true}
  {{- end }}
  {{- if .Values.tokenSecret }}
  - {name: maintainer-token, mountPath: /var/run/secrets/maintainer-token, readOnly: true}
  {{- end }}
  {{- if .Values.pageTokenSecret }}
  - {name: maintainer-page-token, mountPath: /var/run/secrets/maintainer-page-token, readOnly: true}
  {{- end }}
  {{- with .Values.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}
