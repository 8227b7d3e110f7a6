{{- if eq .Values.libvirt.mode "chart" }}
{{- $self := list . "libvirt" }}
{{- $resources := deepCopy .Values.libvirt.resources }}
{{- range $size, $amount := .Values.libvirt.hugepages }}
{{- $resources = merge $resources (dict "limits" (dict (printf "hugepages-%s" $size) $amount)) }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  # The machines run inside these pods, so only an operator replaces one. Nothing in the
  # template follows the chart's version, so that most upgrades leave them up to date.
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "softmetal.selector" $self | nindent 8 }}
    spec:
      {{- include "softmetal.hostPod" . | nindent 6 }}
      containers:
        - name: libvirt
          {{- include "softmetal.image" (list . .Values.libvirt.image) | nindent 10 }}
          securityContext: { privileged: true }
          resources: {{ toJson $resources }}
          # No liveness probe: a restart would cut the power of every machine.
          readinessProbe:
            exec:
              command: [virsh, --connect=qemu:///system, uri]
            periodSeconds: 5
            timeoutSeconds: 10
          volumeMounts:
            - { name: sockets, mountPath: /run/libvirt }
            - { name: data, subPath: etc, mountPath: /etc/libvirt }
            - { name: data, subPath: lib, mountPath: /var/lib/libvirt }
            - { name: data, subPath: log, mountPath: /var/log/libvirt }
            {{- range $size, $_ := .Values.libvirt.hugepages }}
            - { name: hugepages-{{ lower $size }}, mountPath: /dev/hugepages-{{ $size }} }
            {{- end }}
            {{- if .Values.libvirt.vfio }}
            # A container's /dev is a copy, which would lack the groups that libvirt binds later.
            - { name: vfio, mountPath: /dev/vfio }
            {{- end }}
      volumes:
        {{- range $size, $_ := .Values.libvirt.hugepages }}
        - { name: hugepages-{{ lower $size }}, emptyDir: { medium: HugePages-{{ $size }} } }
        {{- end }}
        {{- if .Values.libvirt.vfio }}
        - { name: vfio, hostPath: { path: /dev/vfio, type: DirectoryOrCreate } }
        {{- end }}
        - name: sockets
          {{ include "softmetal.libvirtSockets" . }}
        - name: data
          hostPath: { path: {{ quote .Values.libvirt.dataDir }}, type: DirectoryOrCreate }
{{- end }}
