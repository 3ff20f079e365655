{{- define "hotprobe.name" -}}
{{ ternary .Release.Name (print .Release.Name "-hotprobe") (contains "hotprobe" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "hotprobe.labels" -}}
app.kubernetes.io/name: hotprobe
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hotprobe.secret" -}}
{{ .Values.existingSecret | default (include "hotprobe.name" .) }}
{{- end }}

{{- define "hotprobe.serverHost" -}}
{{ include "hotprobe.name" . }}-server.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "hotprobe.scheme" -}}
{{ ternary "https" "http" .Values.server.tls }}
{{- end }}

{{- define "hotprobe.openshift" -}}
{{ if or .Values.openshift (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}true{{ end }}
{{- end }}

{{- define "hotprobe.image" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes the root and the values of one component. */}}
{{- define "hotprobe.placement" -}}
{{- $root := first . }}
{{- $part := last . -}}
enableServiceLinks: false
nodeSelector:
  {{- merge dict $part.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - { key: kubernetes.io/arch, operator: In, values: [amd64, arm64] }
{{- with $part.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "hotprobe.agentConfig" -}}
{{- $config := dict "kubernetes" "required" "listen" ":9466" "spool-size" (printf "%dMiB" (int .Values.agent.spoolMiB)) }}
{{- if .Values.server.enabled }}
  {{- $_ := set $config "server" (printf "%s://%s:7070" (include "hotprobe.scheme" .) (include "hotprobe.serverHost" .)) }}
  {{- $_ := set $config "token-file" "/etc/hotprobe/secrets/write-token" }}
  {{- if .Values.server.tls }}
    {{- $_ := set $config "server-ca-file" "/etc/hotprobe/secrets/ca.crt" }}
  {{- end }}
{{- end }}
{{- if hasKey .Values.agent.config "ca-file" }}
  {{- $_ := unset $config "server-ca-file" }}
{{- end }}
{{- $config = mergeOverwrite $config .Values.agent.config }}
{{- if not (or $config.server $config.pyroscope $config.otlp) }}
  {{- fail "the agent has nowhere to send profiles: enable the server, or set agent.config.server, .pyroscope or .otlp" }}
{{- end }}
{{- range $key, $value := $config }}
{{ $key }} = {{ ternary (join "," $value) $value (kindIs "slice" $value) }}
{{- end }}
{{- end }}
