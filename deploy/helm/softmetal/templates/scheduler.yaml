{{- $self := list . "scheduler" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec:
      {{- include "softmetal.restrictedPod" . | nindent 6 }}
      {{- include "softmetal.spread" $self | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - {{- include "softmetal.service" (dict "root" . "command" "scheduler" "values" .Values.scheduler "opsPort" 9621) | nindent 10 }}
            {{- include "softmetal.natsEnv" . | nindent 12 }}
            {{- include "softmetal.keyEnv" . | nindent 12 }}
            - { name: SOFTMETAL_STREAM_REPLICAS, value: {{ quote .Values.nats.replicas }} }
          volumeMounts: {{- include "softmetal.keyMount" . | nindent 12 }}
      volumes: {{- include "softmetal.keyVolume" . | nindent 8 }}
