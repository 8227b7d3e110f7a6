{{- $values := .Values.simulator | default dict }}
{{- if and $values.hosts $values.hostsConfigMap }}
{{- fail "give simulator.hosts or simulator.hostsConfigMap, and not both" }}
{{- end }}
{{- if or $values.hosts $values.hostsConfigMap }}
{{- $self := list . "simulator" }}
{{- $name := printf "%s-simulator" .Release.Name }}
apiVersion: v1
kind: Service
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  # The name leads to the pod itself, and so to every machine's port.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "softmetal.selector" $self | nindent 4 }}
  ports:
    - { name: redfish, port: 8443 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec:
      {{- include "softmetal.restrictedPod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        {{- range $command, $opsPort := dict "host-agent" 9623 "bmc-gateway" 9624 }}
        - {{- include "softmetal.service" (dict "root" $ "command" $command "values" $values "opsPort" $opsPort "portName" (printf "ops-%d" $opsPort)) | nindent 10 }}
            - { name: SOFTMETAL_STATE_DIR, value: /var/lib/softmetal }
            - name: SOFTMETAL_BIND
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - { name: SOFTMETAL_BMC_ADDRESS, value: {{ $name }}.{{ $.Release.Namespace }}.svc }
            {{- if eq $command "bmc-gateway" }}
            - { name: SOFTMETAL_SIMULATOR, value: 'true' }
            {{- else }}
            - { name: SOFTMETAL_SIMULATE, value: {{ $values.hosts | default "/etc/softmetal/hosts/hosts.yaml" | quote }} }
            {{- include "softmetal.natsEnv" (list $ (include "softmetal.hostSecret" $)) | nindent 12 }}
            {{- end }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/softmetal }
            {{- include "softmetal.natsMount" $ | nindent 12 }}
            {{- if $values.hostsConfigMap }}
            - { name: hosts, mountPath: /etc/softmetal/hosts, readOnly: true }
            {{- end }}
        {{- end }}
      volumes:
        {{- include "softmetal.natsVolume" . | nindent 8 }}
        {{- with $values.hostsConfigMap }}
        - { name: hosts, configMap: { name: {{ quote . }} } }
        {{- end }}
  volumeClaimTemplates:
    - metadata: { name: state }
      spec: {{- include "softmetal.claim" $values.storage | nindent 8 }}
{{- end }}
