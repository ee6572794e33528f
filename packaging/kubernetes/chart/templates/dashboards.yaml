{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" | replace "_" "-" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "ibvigil.metadata" (dict "root" $ "suffix" (printf "dashboard-%s" $name) "labels" $.Values.dashboards.labels) }}
data:
  ibvigil-{{ base $path }}: {{ $.Files.Get $path | quote }}
{{- end }}
{{- end }}
