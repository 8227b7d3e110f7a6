{{- $self := list . "annotator" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  # Its objects have one writer.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec:
      {{- include "softmetal.restrictedPod" . | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}-annotator
      automountServiceAccountToken: true
      containers:
        - {{- include "softmetal.service" (dict "root" . "command" "annotator" "values" .Values.annotator "opsPort" 9622) | nindent 10 }}
            {{- include "softmetal.natsEnv" (list . "") | nindent 12 }}
            - name: SOFTMETAL_ALLOW_CROSS_NAMESPACE_REFERENCES
              value: {{ quote .Values.annotator.allowCrossNamespaceReferences }}
            - { name: SOFTMETAL_BMC_SCHEME, value: {{ .Values.annotator.bmcScheme }} }
      {{- if include "softmetal.tlsSecret" . }}
          volumeMounts: {{- include "softmetal.natsMount" . | nindent 12 }}
      volumes: {{- include "softmetal.natsVolume" . | nindent 8 }}
      {{- end }}
