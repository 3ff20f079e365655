{{- if and .Values.server.enabled (not .Values.existingSecret) }}
{{- $name := include "hotprobe.name" . }}
{{- /* What an earlier revision has generated stays, and so do keys that were added by hand. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- range list "write-token" "read-token" }}
  {{- $_ := set $data . (get $data . | default (randAlphaNum 40 | b64enc)) }}
{{- end }}
{{- if and .Values.server.tls (not (hasKey $data "tls.crt")) }}
  {{- $host := include "hotprobe.serverHost" . }}
  {{- $authority := genCAWithKey "hotprobe" 3650 (genPrivateKey "ecdsa") }}
  {{- $server := genSignedCertWithKey "hotprobe server" (list "127.0.0.1") (list $host "localhost") 3650 $authority (genPrivateKey "ecdsa") }}
  {{- $_ := set $data "ca.crt" (b64enc $authority.Cert) }}
  {{- $_ := set $data "tls.crt" (b64enc $server.Cert) }}
  {{- $_ := set $data "tls.key" (b64enc $server.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- if and .Values.server.enabled .Values.server.clickhouse.url }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "hotprobe.name" . }}-clickhouse
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
data:
  url: {{ b64enc .Values.server.clickhouse.url }}
{{- end }}
