{{- if .Values.agent.enabled }}
{{- $name := print (include "hotprobe.name" .) "-agent" }}
{{- /* Releases of one name in two namespaces must not share their role. */}}
{{- $role := print $name "." .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
rules:
  # To name the processes of its node, and to read their annotations.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- if include "hotprobe.openshift" . }}
  # No lesser constraint allows hostPID together with capabilities.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
