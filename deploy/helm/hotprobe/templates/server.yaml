{{- if .Values.server.enabled }}
{{- $name := print (include "hotprobe.name" .) "-server" }}
{{- $server := .Values.server }}
{{- $clickhouse := or $server.clickhouse.url $server.clickhouse.existingSecret }}
{{- $scheme := include "hotprobe.scheme" . }}
{{- if and (not $clickhouse) (gt (int $server.replicas) 1) }}
  {{- fail "servers cannot share a volume: more than one replica needs server.clickhouse" }}
{{- end }}
{{- if and $server.clickhouse.url $server.clickhouse.existingSecret }}
  {{- fail "set server.clickhouse.url or server.clickhouse.existingSecret, not both" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "hotprobe.labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports:
    - { name: {{ $scheme }}, port: 7070, targetPort: api }
{{- if not (or $clickhouse $server.volume.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $server.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $server.volume.size }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
spec:
  replicas: {{ $server.replicas }}
  strategy:
    type: {{ if $clickhouse }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels:
      {{- include "hotprobe.labels" . | nindent 6 }}
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        {{- include "hotprobe.labels" . | nindent 8 }}
        app.kubernetes.io/component: server
      annotations:
        {{- merge (dict "checksum/store" (sha256sum $server.clickhouse.url)) $server.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "hotprobe.placement" (list . $server) | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        {{- if and $server.uid (not (include "hotprobe.openshift" .)) }}
        runAsUser: {{ int $server.uid }}
        runAsGroup: {{ int $server.uid }}
        fsGroup: {{ int $server.uid }}
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          {{- include "hotprobe.image" . | nindent 10 }}
          args:
            - server
            - --listen=:7070
            - --data=/data
            - --write-token-file=/etc/hotprobe/secrets/write-token
            - --read-token-file=/etc/hotprobe/secrets/read-token
            {{- if $server.tls }}
            - --tls-cert=/etc/hotprobe/secrets/tls.crt
            - --tls-key=/etc/hotprobe/secrets/tls.key
            {{- end }}
            {{- with $server.retention }}
            - --retention={{ . }}
            {{- end }}
            {{- if not $clickhouse }}
            - --max-size={{ $server.volume.maxSize }}
            {{- else }}
          env:
            - name: HOTPROBE_STORE
              valueFrom:
                secretKeyRef:
                  name: {{ $server.clickhouse.existingSecret | default (print (include "hotprobe.name" .) "-clickhouse") }}
                  key: url
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            {{- toYaml $server.resources | nindent 12 }}
          ports:
            - name: api
              containerPort: 7070
          readinessProbe:
            httpGet: { path: /readyz, port: api, scheme: {{ upper $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: api, scheme: {{ upper $scheme }} }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - { name: secrets, mountPath: /etc/hotprobe/secrets, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: secrets
          secret:
            secretName: {{ include "hotprobe.secret" . }}
        - name: data
          {{- if $clickhouse }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ $server.volume.existingClaim | default $name }}
          {{- end }}
{{- end }}
