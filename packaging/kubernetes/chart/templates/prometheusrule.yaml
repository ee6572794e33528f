{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "ibvigil.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec: {{- .Values.prometheusRule.rules | default (.Files.Get "rules.yml") | nindent 2 }}
{{- end }}
