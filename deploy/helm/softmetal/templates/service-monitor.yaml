{{- if .Values.serviceMonitor.enabled }}
{{- $components := list "scheduler" "annotator" "agent" "gateway" }}
{{- range $components }}
{{- $self := list $ . }}
apiVersion: v1
kind: Service
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "softmetal.selector" $self | nindent 4 }}
  ports:
    - { name: ops, port: 80, targetPort: ops }
---
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "softmetal.metadata" (list . "metrics") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/component
  selector:
    matchLabels:
      app.kubernetes.io/name: softmetal
      app.kubernetes.io/instance: {{ quote .Release.Name }}
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: {{ toJson $components }} }
  endpoints:
    - { port: ops, path: /metrics, interval: {{ quote .Values.serviceMonitor.interval }} }
{{- end }}
