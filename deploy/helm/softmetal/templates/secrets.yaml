{{- /* Takes (list $ COMPONENT DATA). What an earlier release generated is used in place of DATA. */}}
{{- define "softmetal.generatedSecret" -}}
{{- $root := first . -}}
{{- $stored := lookup "v1" "Secret" $root.Release.Namespace (printf "%s-%s" $root.Release.Name (index . 1)) -}}
{{- /* This changes DATA in place, so the caller sees the values that are used. */}}
{{- $data := mergeOverwrite (last .) (dig "data" dict $stored) -}}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "softmetal.metadata" (initial .) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
# A render that cannot look the old value up, such as `helm template`, must not replace it.
immutable: true
data: {{ toJson $data }}
{{- end }}

{{- $version := int (include "softmetal.keyVersion" .) }}
{{- if not .Values.clusterKey.existingSecret }}
{{- $key := dict "cluster.key" (randAlpha 48 | b64enc) }}
{{ include "softmetal.generatedSecret" (list . "cluster-key" $key) }}
{{- range untilStep 2 (add1 $version | int) 1 }}
{{- $key = dict "cluster.key" (printf "%s\nrotated: %s" (get $key "cluster.key" | b64dec) (randAlpha 48) | b64enc) }}
{{ include "softmetal.generatedSecret" (list $ (printf "cluster-key-%d" .) $key) }}
{{- end }}
{{- else if gt $version 1 }}
{{- fail "clusterKey.version rotates only a generated key: to rotate your own, append a line \"rotated: SECRET\" to it" }}
{{- end }}

{{- if not .Values.nats.externalSecret }}
{{- if not .Values.nats.passwordSecret }}
{{ include "softmetal.generatedSecret" (list . "nats" (dict "password" (randAlpha 48 | b64enc))) }}
{{- end }}
{{- if and (include "softmetal.hostSecret" .) (not .Values.nats.hostSecret) }}
{{ include "softmetal.generatedSecret" (list . "nats-host" (dict "password" (randAlpha 48 | b64enc))) }}
{{- end }}
{{- if and (include "softmetal.tlsSecret" .) (not (.Values.nats.tls).existingSecret) }}
{{- $name := printf "%s-nats" .Release.Name }}
{{- $names := list $name (printf "%s.%s.svc" $name .Release.Namespace) (printf "*.%s-peers" $name) "localhost" }}
{{- $ca := genCA "softmetal NATS CA" 3650 }}
{{- $server := genSignedCert $name (list "127.0.0.1") $names 3650 $ca }}
{{- $tls := dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $server.Cert) "tls.key" (b64enc $server.Key) }}
{{ include "softmetal.generatedSecret" (list . "nats-tls" $tls) }}
---
# A Node can read the whole of each Secret that its pods mount, so clients get the CA from here.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "softmetal.metadata" (list . "nats-ca") | nindent 2 }}
data:
  ca.crt: {{ get $tls "ca.crt" | b64dec | quote }}
{{- end }}
{{- end }}
