{{- if .Values.networkPolicy.enabled }}
{{- range list "scheduler" "annotator" }}
{{- $self := list $ . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: ops }]
{{- end }}
{{- if not .Values.nats.externalSecret }}
{{- if not .Values.networkPolicy.natsClientCIDRs }}
{{- fail "networkPolicy.enabled needs networkPolicy.natsClientCIDRs: agents connect from their Nodes' addresses, which no pod selector matches" }}
{{- end }}
{{- $self := list . "nats" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "softmetal.metadata" $self | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "softmetal.selector" $self | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: nats }]
      from:
        {{- range list "scheduler" "annotator" "dashboard" "simulator" }}
        - podSelector:
            matchLabels: {{- include "softmetal.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- range .Values.networkPolicy.natsClientCIDRs }}
        - ipBlock: { cidr: {{ quote . }} }
        {{- end }}
    - ports: [{ port: routes }]
      from:
        - podSelector:
            matchLabels: {{- include "softmetal.selector" $self | nindent 14 }}
{{- end }}
{{- end }}
