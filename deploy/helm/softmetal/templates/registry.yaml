{{- if .Values.registry.enabled }}
{{- $self := list . "registry" }}
{{- $name := printf "%s-registry" .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
data:
  config.yml: |
    version: 0.1
    http: { addr: ':5000', relativeurls: true }
    storage:
      filesystem: { rootdirectory: /var/lib/registry }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "softmetal.metadata" $self | nindent 2 }}
  annotations:
    # It may hold the site's only copy of an image.
    helm.sh/resource-policy: keep
spec: {{- include "softmetal.claim" .Values.registry.storage | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  type: {{ .Values.registry.service.type }}
  selector: {{- include "softmetal.selector" $self | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.registry.service.port }}, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec:
      {{- include "softmetal.restrictedPod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: registry
          {{- include "softmetal.image" (list . .Values.registry.image) | nindent 10 }}
          {{- include "softmetal.confined" list | nindent 10 }}
          args: [serve, /etc/registry/config.yml]
          env:
            - { name: OTEL_TRACES_EXPORTER, value: none }
          resources: {{ toJson .Values.registry.resources }}
          ports:
            - { name: http, containerPort: 5000 }
          readinessProbe:
            httpGet: { path: /v2/, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /v2/, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: config, mountPath: /etc/registry, readOnly: true }
            - { name: data, mountPath: /var/lib/registry }
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
        - name: data
          persistentVolumeClaim: { claimName: {{ $name }} }
{{- with .Values.registry.ingress }}
{{- if .enabled }}
{{- $host := required "registry.ingress.enabled needs registry.ingress.host" .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "softmetal.metadata" $self | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - { hosts: [{{ quote $host }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /v2
            pathType: Prefix
            backend:
              service: { name: {{ $name }}, port: { name: http } }
{{- end }}
{{- end }}
{{- else if or .Values.registry.ingress.enabled .Values.mirror.images }}
{{- fail "registry.ingress.enabled and mirror.images need registry.enabled" }}
{{- end }}
