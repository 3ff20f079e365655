{{- if .Values.agent.enabled }}
{{- $name := print (include "hotprobe.name" .) "-agent" }}
{{- $config := include "hotprobe.agentConfig" . | trim }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
data:
  agent.conf: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hotprobe.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "hotprobe.labels" . | nindent 6 }}
      app.kubernetes.io/component: agent
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        {{- include "hotprobe.labels" . | nindent 8 }}
        app.kubernetes.io/component: agent
      annotations:
        {{- merge (dict "checksum/config" (sha256sum $config)) .Values.agent.podAnnotations | toYaml | nindent 8 }}
    spec:
      # The processes of other pods are visible only in the node's PID namespace.
      hostPID: true
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: 30
      {{- with .Values.agent.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "hotprobe.placement" (list . .Values.agent) | nindent 6 }}
      containers:
        - name: agent
          {{- include "hotprobe.image" . | nindent 10 }}
          args: [agent, --config, /etc/hotprobe/config/agent.conf]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: HOTPROBE_STATE_DIR
              value: /run/hotprobe
          securityContext:
            # Added capabilities take effect only for root.
            runAsUser: 0
            runAsGroup: 0
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
              add:
                # To read another user's memory maps and PHP stacks, and to follow /proc/PID/root.
                - SYS_PTRACE
                # To open its environment and its .NET diagnostics socket, which only its owner may.
                - DAC_OVERRIDE
                # To write the probe as its user, whom alone a pod with a user namespace knows.
                - SETUID
                - SETGID
                {{- range without .Values.agent.extraCapabilities "SETUID" "SETGID" }}
                - {{ . }}
                {{- end }}
            {{- $seLinux := .Values.agent.seLinuxOptions }}
            {{- if include "hotprobe.openshift" . }}
              {{- $seLinux = $seLinux | default (dict "type" "spc_t") }}
            {{- end }}
            {{- $rest := deepCopy .Values.agent.securityContext }}
            {{- with $seLinux }}{{ $rest = merge $rest (dict "seLinuxOptions" .) }}{{ end }}
            {{- with .Values.agent.appArmorProfile }}{{ $rest = merge $rest (dict "appArmorProfile" .) }}{{ end }}
            {{- with $rest }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources:
            {{- toYaml .Values.agent.resources | nindent 12 }}
          ports:
            - name: metrics
              containerPort: 9466
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - { name: config, mountPath: /etc/hotprobe/config, readOnly: true }
            - { name: secrets, mountPath: /etc/hotprobe/secrets, readOnly: true }
            - { name: spool, mountPath: /var/lib/hotprobe }
            - { name: state, mountPath: /run/hotprobe }
            - { name: cgroups, mountPath: /host/cgroup, readOnly: true }
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        # Neither the token that reads nor the server's key reaches the nodes' agents.
        - name: secrets
          secret:
            secretName: {{ include "hotprobe.secret" . }}
            optional: true
            items:
              {{- range list "write-token" "ca.crt" "pyroscope-token" "otlp-token" }}
              - { key: {{ . }}, path: {{ . }} }
              {{- end }}
        - name: spool
          emptyDir:
            sizeLimit: {{ add (mul 2 .Values.agent.spoolMiB) 32 }}Mi
        # On the node, so that the next pod can remove what a killed one left in a target.
        - name: state
          hostPath:
            path: /run/hotprobe
            type: DirectoryOrCreate
        # For the limits of a target's pod, which its own container does not show.
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
{{- end }}
