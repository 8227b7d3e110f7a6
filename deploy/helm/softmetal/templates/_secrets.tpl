{{/* Which secrets there are, and how pods get them. A condition that is false gives an empty text. */}}

{{/* The version only rises, so an upgrade that forgets the value cannot lose a key. */}}
{{- define "softmetal.keyVersion" -}}
{{- $version := int (.Values.clusterKey.version | default 1) -}}
{{- range until (ternary 0 1000 (not (empty .Values.clusterKey.existingSecret))) -}}
{{- if not (lookup "v1" "Secret" $.Release.Namespace (printf "%s-cluster-key-%d" $.Release.Name (add1 $version))) }}{{ break }}{{ end -}}
{{- $version = add1 $version -}}
{{- end -}}
{{ $version }}
{{- end }}

{{- define "softmetal.keySecret" -}}
{{- $version := include "softmetal.keyVersion" . -}}
{{ .Values.clusterKey.existingSecret | default (printf "%s-cluster-key-%s" .Release.Name $version | trimSuffix "-1") }}
{{- end }}

{{- define "softmetal.keyEnv" -}}
- { name: SOFTMETAL_CLUSTER_KEY_FILE, value: /etc/softmetal/key/cluster.key }
{{- end }}

{{- define "softmetal.keyMount" -}}
- { name: key, mountPath: /etc/softmetal/key, readOnly: true }
{{- end }}

{{/* Takes the Secret's name. */}}
{{- define "softmetal.keyVolume" -}}
- name: key
  secret: { secretName: {{ quote . }}, defaultMode: 0440 }
{{- end }}

{{/*
Whether the hosts get the cluster key. A gateway of the first release sealed changed passwords with it,
so hosts keep it until an upgrade finds every gateway, agent and scheduler replaced and ready.
*/}}
{{- define "softmetal.keyOnHosts" -}}
{{- $stored := lookup "apps/v1" "DaemonSet" .Release.Namespace (printf "%s-gateway" .Release.Name) -}}
{{- $state := dig "metadata" "annotations" "softmetal.dev/key-on-hosts" "first release" $stored -}}
{{- $isReplaced := true -}}
{{- range $name, $kind := dict "gateway" "DaemonSet" "agent" "DaemonSet" "scheduler" "Deployment" -}}
{{- $status := dig "status" dict (lookup "apps/v1" $kind $.Release.Namespace (printf "%s-%s" $.Release.Name $name)) -}}
{{- $count := $status.desiredNumberScheduled | default $status.replicas | default 0 | int -}}
{{- $updated := $status.updatedNumberScheduled | default $status.updatedReplicas | default 0 | int -}}
{{- $ready := $status.numberReady | default $status.readyReplicas | default 0 | int -}}
{{- $isReplaced = and $isReplaced (eq $updated $count) (eq $ready $count) -}}
{{- end -}}
{{- if or .Values.clusterKey.onHosts (and $stored (or (eq $state "first release") (and (eq $state "true") (not $isReplaced)))) }}true{{ end -}}
{{- end }}

{{/* Where Helm cannot look Secrets up, users bring their own password, and nothing is generated. */}}
{{- define "softmetal.canGenerate" -}}
{{- $own := .Values.nats.passwordSecret -}}
{{- if and (not .Values.nats.externalSecret) (or (not $own) (lookup "v1" "Secret" .Release.Namespace $own)) }}true{{ end -}}
{{- end }}

{{/* The Secret with the certificate of the chart's NATS, if that has one. */}}
{{- define "softmetal.tlsSecret" -}}
{{- if and (not .Values.nats.externalSecret) (dig "tls" "enabled" true .Values.nats) -}}
{{ (.Values.nats.tls).existingSecret | default (include "softmetal.canGenerate" . | replace "true" (printf "%s-nats-tls" .Release.Name)) }}
{{- end -}}
{{- end }}

{{/* The Secret with the agents' login, if they have one of their own. */}}
{{- define "softmetal.hostSecret" -}}
{{ .Values.nats.hostSecret | default (include "softmetal.canGenerate" . | replace "true" (printf "%s-nats-host" .Release.Name)) }}
{{- end }}

{{- define "softmetal.passwordSecret" -}}
{{ .Values.nats.passwordSecret | default (printf "%s-nats" .Release.Name) }}
{{- end }}

{{/* Takes (list $ HOST_SECRET). Without that Secret, the pod logs in as the operator. */}}
{{- define "softmetal.natsEnv" -}}
{{- $root := first . -}}
{{- with $root.Values.nats.externalSecret -}}
- name: SOFTMETAL_NATS_URL
  valueFrom: { secretKeyRef: { name: {{ last $ | default . | quote }}, key: url } }
{{- else -}}
{{- $server := printf "%s:$(NATS_PASSWORD)@%s-nats.%s.svc:4222" (ternary "softmetal" "host" (empty (last .))) $root.Release.Name $root.Release.Namespace -}}
- name: NATS_PASSWORD
  valueFrom:
    secretKeyRef: { name: {{ last . | default (include "softmetal.passwordSecret" $root) | quote }}, key: password }
- name: SOFTMETAL_NATS_URL
  {{- if include "softmetal.tlsSecret" $root }}
  value: tls://{{ $server }}?ca=/etc/softmetal/nats/ca.crt
  {{- else }}
  value: nats://{{ $server }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "softmetal.natsMount" -}}
{{- if include "softmetal.tlsSecret" . -}}
- { name: nats-ca, mountPath: /etc/softmetal/nats, readOnly: true }
{{- end }}
{{- end }}

{{- define "softmetal.natsVolume" -}}
{{- if include "softmetal.tlsSecret" . -}}
- name: nats-ca
  {{- with (.Values.nats.tls).existingSecret }}
  secret: { secretName: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] }
  {{- else }}
  configMap: { name: {{ .Release.Name }}-nats-ca }
  {{- end }}
{{- end }}
{{- end }}
