{{/* These take (list $ COMPONENT). */}}

{{- define "softmetal.selector" -}}
app.kubernetes.io/name: softmetal
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "softmetal.metadata" -}}
{{- $root := first . -}}
name: {{ $root.Release.Name }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "softmetal.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* A reference without its registry. The first part is a registry if it is localhost, or has a dot or a colon. */}}
{{- define "softmetal.imagePath" -}}
{{ regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" . "" }}
{{- end }}

{{/* Takes (list $ IMAGE_VALUES). Every image goes through here, so one value redirects them all. */}}
{{- define "softmetal.image" -}}
{{- $root := first . -}}
{{- $reference := printf "%s:%s" (last .).repository ((last .).tag | default $root.Chart.AppVersion | toString) -}}
{{- with $root.Values.imageRegistry -}}
{{- $reference = printf "%s/%s" (trimSuffix "/" .) (include "softmetal.imagePath" $reference) -}}
{{- end -}}
image: {{ $reference | quote }}
imagePullPolicy: {{ $root.Values.imagePullPolicy }}
{{- end }}

{{- define "softmetal.pod" -}}
# The links of a release called softmetal would be read as SOFTMETAL_* settings.
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{/* A pod that needs nothing of its Node, and meets the `restricted` Pod Security Standard. */}}
{{- define "softmetal.restrictedPod" -}}
{{ include "softmetal.pod" . }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "softmetal.hostPod" -}}
{{ include "softmetal.pod" . }}
automountServiceAccountToken: false
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
nodeSelector: {{ .Values.hosts.nodeSelector | default (dict "softmetal.dev/host" "true") | toJson }}
tolerations: {{ toJson .Values.hosts.tolerations }}
{{- with .Values.hosts.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* Takes the list of capabilities to keep. */}}
{{- define "softmetal.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- with . }}
    add: {{ toJson . }}
    {{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "softmetal.spread" -}}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{- include "softmetal.selector" . | nindent 14 }}
{{- end }}

{{/* Takes `storage` values. */}}
{{- define "softmetal.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests: { storage: {{ quote .size }} }
{{- end }}
