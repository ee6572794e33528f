apiVersion: v1
kind: Secret
{{ include "ibvigil.metadata" (dict "root" . "suffix" "config") }}
stringData:
  ibvigil.toml: {{ .Values.config | quote }}
