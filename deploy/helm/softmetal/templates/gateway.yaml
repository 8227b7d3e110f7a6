{{- $self := list . "gateway" }}
# Not in the pod of the agent: power control needs neither NATS nor its Secret.
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
  annotations:
    softmetal.dev/key-on-hosts: {{ include "softmetal.keyOnHosts" . | default "false" | quote }}
spec:
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec:
      {{- include "softmetal.hostServicePod" . | nindent 6 }}
      containers:
        - {{- include "softmetal.service" (dict "root" . "command" "bmc-gateway" "values" .Values.gateway "opsPort" .Values.gateway.opsPort "capabilities" (list "NET_BIND_SERVICE")) | nindent 10 }}
            {{- include "softmetal.hostEnv" . | nindent 12 }}
            - { name: SOFTMETAL_REDFISH_HTTP_PORT, value: {{ quote .Values.gateway.redfishHttpPort }} }
            {{- if .Values.gateway.tlsSecret }}
            - { name: SOFTMETAL_SSL_CERTIFICATE, value: /etc/softmetal/tls/tls.crt }
            - { name: SOFTMETAL_SSL_KEY, value: /etc/softmetal/tls/tls.key }
            {{- end }}
          volumeMounts:
            {{- include "softmetal.hostMounts" . | nindent 12 }}
            {{- if .Values.gateway.tlsSecret }}
            - { name: tls, mountPath: /etc/softmetal/tls, readOnly: true }
            {{- end }}
      volumes:
        {{- include "softmetal.hostVolumes" . | nindent 8 }}
        {{- with .Values.gateway.tlsSecret }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
