{{- if not .Values.nats.externalSecret }}
{{- $self := list . "nats" }}
{{- $name := printf "%s-nats" .Release.Name }}
{{- $peers := ternary (until (int .Values.nats.replicas)) list (gt (int .Values.nats.replicas) 1) }}
{{- $stored := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- if and $stored (ne (gt (int (dig "metadata" "annotations" "softmetal.dev/replicas" 1 $stored)) 1) (not (empty $peers))) }}
{{- fail "nats.replicas cannot change after installation: the streams would not follow" }}
{{- end }}
{{- $tls := include "softmetal.tlsSecret" . }}
{{- $hostSecret := include "softmetal.hostSecret" . }}
{{- $config := include "softmetal.natsConfig" (dict "peers" $peers "tls" $tls "hosts" $hostSecret) }}
{{- /* Servers that differ in TLS cannot form a cluster, so the first to be replaced must not wait for one. */}}
{{- $changesTls := and $peers $stored (ne (dig "metadata" "annotations" "softmetal.dev/tls" "" $stored) $tls) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
data:
  nats.conf: | {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  selector: {{- include "softmetal.selector" $self | nindent 4 }}
  ports:
    - { name: nats, port: 4222 }
---
apiVersion: v1
kind: Service
metadata: {{- include "softmetal.metadata" (list . "nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  # The servers become ready only once they have found each other.
  publishNotReadyAddresses: true
  selector: {{- include "softmetal.selector" $self | nindent 4 }}
  ports:
    - { name: routes, port: 6222 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "softmetal.metadata" $self | nindent 2 }}
  annotations:
    softmetal.dev/replicas: {{ quote .Values.nats.replicas }}
    softmetal.dev/tls: {{ quote $tls }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
      annotations:
        softmetal.dev/config: {{ $config | sha256sum | quote }}
    spec:
      {{- include "softmetal.restrictedPod" . | nindent 6 }}
      {{- include "softmetal.spread" $self | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: nats
          {{- include "softmetal.image" (list . .Values.nats.image) | nindent 10 }}
          {{- include "softmetal.confined" list | nindent 10 }}
          args: [--config, /etc/nats/nats.conf]
          resources: {{ toJson .Values.nats.resources }}
          env:
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: { name: {{ include "softmetal.passwordSecret" . | quote }}, key: password }
            {{- with $hostSecret }}
            - name: NATS_HOST_PASSWORD
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: password } }
            - { name: HOST_PASSWORD, value: '"$(NATS_HOST_PASSWORD)"' }
            {{- end }}
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            # NATS parses a variable's value as configuration, hence the inner quotes.
            - { name: SERVER_NAME, value: '"$(POD_NAME)"' }
            - { name: PASSWORD, value: '"$(NATS_PASSWORD)"' }
            {{- range $peers }}
            - name: ROUTE_{{ . }}
              value: '"nats://route:$(NATS_PASSWORD)@{{ $name }}-{{ . }}.{{ $name }}-peers:6222"'
            {{- end }}
          ports:
            - { name: nats, containerPort: 4222 }
            - { name: routes, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          startupProbe:
            httpGet: { path: '/healthz{{ if $changesTls }}?js-enabled-only=true{{ end }}', port: monitor }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: '/healthz?js-{{ ternary "enabled" "server" (not (empty $changesTls)) }}-only=true', port: monitor }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: '/healthz?js-enabled-only=true', port: monitor }
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
            {{- if $tls }}
            - { name: tls, mountPath: /etc/nats-tls, readOnly: true }
            {{- end }}
      volumes:
        {{- with $tls }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
        - name: config
          configMap: { name: {{ $name }} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: {{- include "softmetal.claim" .Values.nats.storage | nindent 8 }}
{{- if $peers }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
{{- end }}
{{- end }}

{{- /* Takes peers (their ordinals: none for a single server), tls and hosts. */}}
{{- define "softmetal.natsConfig" -}}
server_name: $SERVER_NAME
port: 4222
http_port: 8222
{{- if .tls }}
tls { cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key, timeout: 10 }
{{- end }}
authorization {
  timeout: 12
  users: [
    { user: softmetal, password: $PASSWORD }
    {{- if .hosts }}
    {
      user: host
      password: $HOST_PASSWORD
      permissions {
        publish: [
          "$KV.softmetal-reports.*.*"
          "$JS.API.CONSUMER.CREATE.SOFTMETAL_STATE.*.softmetal.state.placement.*"
          "$JS.API.CONSUMER.INFO.SOFTMETAL_STATE.*"
          "$JS.API.CONSUMER.DELETE.SOFTMETAL_STATE.*"
          "$JS.API.CONSUMER.MSG.NEXT.SOFTMETAL_STATE.*"
          "$JS.ACK.SOFTMETAL_STATE.>"
        ]
        subscribe: ["softmetal.host.*.*", "_INBOX_host.>"]
        allow_responses: true
      }
    }
    {{- end }}
  ]
}
jetstream {
  store_dir: /data
  # A placement that was acknowledged must survive a power cut.
  sync_interval: always
}
{{- with .peers }}
cluster {
  name: softmetal
  port: 6222
  # Clients keep to the Service, since pods' addresses change.
  no_advertise: true
  authorization { user: route, password: $PASSWORD }
  {{- if $.tls }}
  tls { cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key, ca_file: /etc/nats-tls/ca.crt, timeout: 10 }
  {{- end }}
  routes: [
    {{- range . }}
    $ROUTE_{{ . }}
    {{- end }}
  ]
}
{{- end }}
{{- end }}
