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
            {{- include "softmetal.natsEnv" (list . "") | nindent 12 }}
            {{- include "softmetal.keyEnv" . | nindent 12 }}
            - { name: SOFTMETAL_STREAM_REPLICAS, value: {{ quote .Values.nats.replicas }} }
            # The agents share one login, so NATS cannot tell one from another.
            - { name: SOFTMETAL_PIN_HOST_KEYS, value: 'true' }
          volumeMounts:
            {{- include "softmetal.keyMount" . | nindent 12 }}
            {{- include "softmetal.natsMount" . | nindent 12 }}
      volumes:
        {{- include "softmetal.keyVolume" (include "softmetal.keySecret" .) | nindent 8 }}
        {{- include "softmetal.natsVolume" . | nindent 8 }}
