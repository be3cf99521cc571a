{{/* A CronJob's name may have 52 characters. */}}
{{- define "maintainer.name" -}}
{{- $name := ternary .Release.Name (printf "%s-maintainer" .Release.Name) (contains "maintainer" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "maintainer.serviceAccount" -}}
{{- with .Values.serviceAccount -}}
{{- .name | default (ternary (include "maintainer.name" $) "default" .create) | quote -}}
{{- end -}}
{{- end -}}

{{- define "maintainer.selector" -}}
app.kubernetes.io/name: maintainer
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "maintainer.metadata" -}}
name: {{ include "maintainer.name" . }}
{{ include "maintainer.placement" . }}
{{- end -}}

{{- define "maintainer.placement" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "maintainer.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
