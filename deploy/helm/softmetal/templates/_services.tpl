{{/*
What the services' containers share. It ends inside `env`, so that the caller can add variables.
Takes root, command, values (the service's own), opsPort, capabilities and, in a pod with two, portName.
*/}}
{{- define "softmetal.service" -}}
{{- $port := .portName | default "ops" -}}
name: {{ .command }}
{{ include "softmetal.image" (list .root .root.Values.image) }}
args: [{{ .command }}]
{{ include "softmetal.confined" .capabilities }}
resources: {{ toJson .values.resources }}
ports:
  - { name: {{ $port }}, containerPort: {{ .opsPort }} }
startupProbe:
  httpGet: { path: /livez, port: {{ $port }} }
  periodSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: { path: /livez, port: {{ $port }} }
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: {{ $port }} }
  periodSeconds: 5
  timeoutSeconds: 5
env:
  - name: SOFTMETAL_OPS_BIND
    valueFrom: { fieldRef: { fieldPath: status.podIP } }
  - { name: SOFTMETAL_OPS_PORT, value: {{ quote .opsPort }} }
  - { name: SOFTMETAL_LOG_LEVEL, value: {{ .root.Values.logLevel }} }
  {{- range .values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The rest is shared by the agent and the gateway. */}}

{{- define "softmetal.hostServicePod" -}}
{{ include "softmetal.hostPod" . }}
securityContext:
  # libvirt lets root in on every distribution.
  runAsUser: 0
  runAsGroup: 0
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "softmetal.hostEnv" -}}
{{ if include "softmetal.keyOnHosts" . }}{{ include "softmetal.keyEnv" . }}{{ end }}
- name: SOFTMETAL_BIND
  valueFrom: { fieldRef: { fieldPath: status.hostIP } }
- { name: SOFTMETAL_REDFISH_PORT, value: {{ quote .Values.hosts.redfishPort }} }
{{- end }}

{{- define "softmetal.hostMounts" -}}
{{ if include "softmetal.keyOnHosts" . }}{{ include "softmetal.keyMount" . }}{{ end }}
- { name: state, mountPath: /var/lib/softmetal }
- { name: libvirt, mountPath: /run/libvirt, readOnly: true }
- { name: tmp, mountPath: /tmp }
{{- end }}

{{/* The folder, because the socket is a new file each time that libvirt starts. */}}
{{- define "softmetal.libvirtSockets" -}}
{{- if eq .Values.libvirt.mode "chart" -}}
hostPath: { path: /run/softmetal-libvirt, type: DirectoryOrCreate }
{{- else -}}
hostPath: { path: {{ quote .Values.libvirt.socketDir }}, type: Directory }
{{- end }}
{{- end }}

{{- define "softmetal.hostVolumes" -}}
{{- if include "softmetal.keyOnHosts" . }}
{{ include "softmetal.keyVolume" (.Values.clusterKey.existingSecret | default (printf "%s-cluster-key" .Release.Name)) }}
{{- end }}
- name: state
  hostPath: { path: {{ quote .Values.hosts.stateDir }}, type: DirectoryOrCreate }
- name: libvirt
  {{ include "softmetal.libvirtSockets" . }}
- name: tmp
  emptyDir: {}
{{- end }}
