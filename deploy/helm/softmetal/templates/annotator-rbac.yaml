apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-annotator
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Namespace }}-{{ .Release.Name }}-annotator
rules:
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch, patch]
  # The patch of the resource itself is for its finalizer.
  - apiGroups: [softmetal.dev]
    resources: [fleets]
    verbs: [list, watch, patch]
  - apiGroups: [airship.airshipit.org]
    resources: [vinoes]
    verbs: [list, watch, patch]
  - apiGroups: [softmetal.dev]
    resources: [fleets/status]
    verbs: [patch]
  - apiGroups: [airship.airshipit.org]
    resources: [vinoes/status]
    verbs: [patch]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts]
    verbs: [get, list, watch, create, patch, delete]
  # A fleet may be in any namespace, and its Secrets and ConfigMaps are beside it.
  - apiGroups: ['']
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Namespace }}-{{ .Release.Name }}-annotator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .Release.Namespace }}-{{ .Release.Name }}-annotator
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}-annotator
    namespace: {{ .Release.Namespace }}
