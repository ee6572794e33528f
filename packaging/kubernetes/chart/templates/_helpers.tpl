{{- define "ibvigil.name" -}}
{{ contains "ibvigil" .Release.Name | ternary .Release.Name (printf "%s-ibvigil" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "ibvigil.labels" -}}
app.kubernetes.io/name: ibvigil
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, a name, and more labels. */}}
{{- define "ibvigil.metadata" -}}
metadata:
  name: {{ include "ibvigil.name" .root }}{{ with .suffix }}-{{ . }}{{ end }}
  namespace: {{ .root.Release.Namespace }}
  labels:
    {{- include "ibvigil.labels" .root | nindent 4 }}
    app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
