{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "ibvigil.metadata" (dict "root" . "labels" .Values.podMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "ibvigil.labels" . | nindent 6 }}
  # Makes the job `ibvigil`.
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: metrics
      scheme: {{ .Values.https | ternary "https" "http" }}
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
        # A new pod on the same node continues the same series.
        - action: labeldrop
          regex: pod
      {{- with .Values.podMonitor.endpoint }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
