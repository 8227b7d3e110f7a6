{{- define "softmetal.mirrorPod" -}}
{{ include "softmetal.restrictedPod" . }}
automountServiceAccountToken: false
restartPolicy: OnFailure
containers:
  - name: skopeo
    {{- include "softmetal.image" (list . .Values.mirror.image) | nindent 4 }}
    {{- include "softmetal.confined" list | nindent 4 }}
    command:
      - sh
      - -ec
      # Unchanged digests keep pins true. Signatures are for whoever pulls to check.
      - |
        while [ $# -gt 0 ]; do
          echo "$1 -> $2"
          skopeo --insecure-policy --tmpdir /tmp copy --all --preserve-digests --retry-times 3 \
            --src-tls-verify={{ .Values.mirror.sourceTlsVerify }} --dest-tls-verify=false "docker://$1" "docker://$2"
          shift 2
        done
      - mirror
    args:
      {{- $registry := printf "%s-registry.%s.svc:%v" .Release.Name .Release.Namespace .Values.registry.service.port }}
      {{- range .Values.mirror.images }}
      - {{ quote . }}
      - {{ printf "%s/%s" $registry (include "softmetal.imagePath" .) | quote }}
      {{- end }}
    env:
      - { name: HOME, value: /tmp }
      - { name: REGISTRY_AUTH_FILE, value: /etc/mirror/.dockerconfigjson }
      {{- range .Values.mirror.env }}
      - {{ toJson . }}
      {{- end }}
    resources: {{ toJson .Values.mirror.resources }}
    volumeMounts:
      - { name: tmp, mountPath: /tmp }
      - { name: auth, mountPath: /etc/mirror, readOnly: true }
volumes:
  - { name: tmp, emptyDir: {} }
  - name: auth
    {{- with .Values.mirror.authSecret }}
    secret: { secretName: {{ quote . }} }
    {{- else }}
    emptyDir: {}
    {{- end }}
{{- end }}

{{- if and .Values.registry.enabled .Values.mirror.images }}
{{- $self := list . "mirror" }}
{{- $pod := include "softmetal.mirrorPod" . }}
# A Job cannot be changed, so each content has its own name. It is not a hook, because Helm runs
# those only after the pods that may be waiting for these images.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-mirror-{{ sha256sum $pod | trunc 8 }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "softmetal.selector" $self | nindent 4 }}
spec:
  backoffLimit: 10
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec: {{- $pod | nindent 6 }}
{{- end }}
