{{- $values := .Values.dashboard | default dict }}
{{- if $values.enabled }}
{{- $self := list . "dashboard" }}
{{- $name := printf "%s-dashboard" .Release.Name }}
{{- $hosts := list $name (printf "%s.%s.svc" $name .Release.Namespace) $values.ingress.host | compact }}
{{- if not $values.tokenSecret }}
{{- $stored := dig "data" dict (lookup "v1" "Secret" .Release.Namespace $name) }}
apiVersion: v1
kind: Secret
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
# To change a token, edit it here. An upgrade keeps what it finds.
data: {{ merge $stored (dict "token" (randAlphaNum 43 | b64enc) "read-only-token" (randAlphaNum 43 | b64enc)) | toJson }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  selector: {{- include "softmetal.selector" $self | nindent 4 }}
  ports:
    - { name: https, port: 8480, appProtocol: https }
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec:
      {{- include "softmetal.restrictedPod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - {{- include "softmetal.service" (dict "root" . "command" "dashboard" "values" $values "opsPort" 9625) | nindent 10 }}
            {{- include "softmetal.natsEnv" (list . "") | nindent 12 }}
            # A wildcard takes in loopback, where kubectl port-forward connects.
            - { name: SOFTMETAL_DASHBOARD_BIND, value: {{ quote $values.bind }} }
            - { name: SOFTMETAL_ALLOWED_HOSTS, value: {{ join "," $hosts | quote }} }
            - { name: SOFTMETAL_TOKEN_FILE, value: /etc/softmetal/tokens/token }
            - { name: SOFTMETAL_READ_ONLY_TOKEN_FILE, value: /etc/softmetal/tokens/read-only-token }
            {{- if $values.tlsSecret }}
            - { name: SOFTMETAL_SSL_CERTIFICATE, value: /etc/softmetal/tls/tls.crt }
            - { name: SOFTMETAL_SSL_KEY, value: /etc/softmetal/tls/tls.key }
            {{- end }}
          volumeMounts:
            - { name: tokens, mountPath: /etc/softmetal/tokens, readOnly: true }
            {{- include "softmetal.natsMount" . | nindent 12 }}
            {{- if $values.tlsSecret }}
            - { name: tls, mountPath: /etc/softmetal/tls, readOnly: true }
            {{- end }}
      volumes:
        - name: tokens
          secret: { secretName: {{ $values.tokenSecret | default $name | quote }}, defaultMode: 0440 }
        {{- include "softmetal.natsVolume" . | nindent 8 }}
        {{- with $values.tlsSecret }}
        - name: tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
{{- with $values.ingress }}
{{- if .enabled }}
{{- $host := required "dashboard.ingress.enabled needs dashboard.ingress.host" .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "softmetal.metadata" $self | nindent 2 }}
  annotations: {{ merge (dict) .annotations (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS") | toJson }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Without a Secret, the controller uses its default certificate. The token never travels in the clear.
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ $name }}, port: { name: https } }
{{- end }}
{{- end }}
{{- end }}
