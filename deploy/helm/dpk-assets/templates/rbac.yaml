{{- $name := include "dpk.name" . }}
# The pods that run recipes have no rights.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "dpk.metadata" (list . "worker") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
automountServiceAccountToken: false
---
# The daemon starts and watches runs, and the webserver stops them.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "dpk.metadata" (list . "launcher") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "dpk.metadata" (list . "launcher") | nindent 2 }}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, list, delete]}
  - {apiGroups: [batch], resources: [jobs/status], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "dpk.metadata" (list . "launcher") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-launcher}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-launcher, namespace: {{ quote .Release.Namespace }}}
