{{- $self := list . "agent" }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec:
      {{- include "softmetal.hostServicePod" . | nindent 6 }}
      containers:
        - {{- include "softmetal.service" (dict "root" . "command" "host-agent" "values" .Values.agent "opsPort" .Values.agent.opsPort "capabilities" (list "NET_ADMIN" "NET_BIND_SERVICE" "NET_RAW")) | nindent 10 }}
            {{- include "softmetal.natsEnv" (list . (include "softmetal.hostSecret" .)) | nindent 12 }}
            {{- include "softmetal.hostEnv" . | nindent 12 }}
            - name: SOFTMETAL_HOST_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            - { name: SOFTMETAL_ACCEL, value: {{ .Values.agent.accel }} }
            - { name: SOFTMETAL_RESERVED_MEMORY, value: {{ quote .Values.agent.reservedMemory }} }
            - { name: SOFTMETAL_NET_SYSCTL_DIR, value: /host/proc/sys/net }
          volumeMounts: {{- include "softmetal.hostMounts" . | nindent 12 }}
            {{- include "softmetal.natsMount" . | nindent 12 }}
            # A container's own /proc/sys is read-only, and an uplink may need IPv6 turned on.
            - { name: net-sysctls, mountPath: /host/proc/sys/net }
      volumes: {{- include "softmetal.hostVolumes" . | nindent 8 }}
        {{- include "softmetal.natsVolume" . | nindent 8 }}
        - { name: net-sysctls, hostPath: { path: /proc/sys/net, type: Directory } }
