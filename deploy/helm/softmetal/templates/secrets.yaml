{{- /* Takes (list $ COMPONENT KEY). What an earlier release generated is used again. */}}
{{- define "softmetal.generatedSecret" -}}
{{- $root := first . -}}
{{- $key := last . -}}
{{- $stored := lookup "v1" "Secret" $root.Release.Namespace (printf "%s-%s" $root.Release.Name (index . 1)) -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "softmetal.metadata" (initial .) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
# A render that cannot look the old value up, such as `helm template`, must not replace it.
immutable: true
data:
  {{ $key }}: {{ dig "data" $key "" $stored | default (randAlpha 48 | b64enc) | quote }}
{{- end }}

{{- if not .Values.clusterKey.existingSecret }}
---
{{ include "softmetal.generatedSecret" (list . "cluster-key" "cluster.key") }}
{{- end }}
{{- if not (or .Values.nats.externalSecret .Values.nats.passwordSecret) }}
---
{{ include "softmetal.generatedSecret" (list . "nats" "password") }}
{{- end }}
