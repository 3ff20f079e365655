# Made from deploy/helm/hotprobe by scripts/manifest.sh. Put your own image in, apply it, and then create the
# Secret "hotprobe" as docs/kubernetes.md shows.
apiVersion: v1
kind: Namespace
metadata:
  name: hotprobe
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hotprobe-agent
  namespace: "hotprobe"
  labels:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hotprobe-agent
  namespace: "hotprobe"
  labels:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
data:
  agent.conf: |
    kubernetes = required
    listen = :9466
    server = https://hotprobe-server.hotprobe.svc:7070
    server-ca-file = /etc/hotprobe/secrets/ca.crt
    spool-size = 256MiB
    token-file = /etc/hotprobe/secrets/write-token
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hotprobe-server
  namespace: "hotprobe"
  labels:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 12Gi
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hotprobe-agent.hotprobe
  labels:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
rules:
  # To name the processes of its node, and to read their annotations.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hotprobe-agent.hotprobe
  labels:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hotprobe-agent.hotprobe
subjects:
  - kind: ServiceAccount
    name: hotprobe-agent
    namespace: "hotprobe"
---
apiVersion: v1
kind: Service
metadata:
  name: hotprobe-server
  namespace: "hotprobe"
  labels:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
spec:
  selector:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
    app.kubernetes.io/component: server
  ports:
    - { name: https, port: 7070, targetPort: api }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hotprobe-agent
  namespace: "hotprobe"
  labels:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hotprobe
      app.kubernetes.io/instance: "hotprobe"
      app.kubernetes.io/component: agent
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hotprobe
        app.kubernetes.io/instance: "hotprobe"
        app.kubernetes.io/component: agent
      annotations:
        checksum/config: d68d833780390c0dbe36452de5d0b857b27e1bdc78e3ad4b02b89557042da49d
    spec:
      # The processes of other pods are visible only in the node's PID namespace.
      hostPID: true
      serviceAccountName: hotprobe-agent
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - { key: kubernetes.io/arch, operator: In, values: [amd64, arm64] }
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: "localhost/hotprobe:0.2.0"
          imagePullPolicy: IfNotPresent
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
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
            requests:
              cpu: 20m
              memory: 128Mi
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
            name: hotprobe-agent
        # Neither the token that reads nor the server's key reaches the nodes' agents.
        - name: secrets
          secret:
            secretName: hotprobe
            optional: true
            items:
              - { key: write-token, path: write-token }
              - { key: ca.crt, path: ca.crt }
              - { key: pyroscope-token, path: pyroscope-token }
              - { key: otlp-token, path: otlp-token }
        - name: spool
          emptyDir:
            sizeLimit: 544Mi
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hotprobe-server
  namespace: "hotprobe"
  labels:
    app.kubernetes.io/name: hotprobe
    app.kubernetes.io/instance: "hotprobe"
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: hotprobe
      app.kubernetes.io/instance: "hotprobe"
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hotprobe
        app.kubernetes.io/instance: "hotprobe"
        app.kubernetes.io/component: server
      annotations:
        checksum/store: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - { key: kubernetes.io/arch, operator: In, values: [amd64, arm64] }
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: "localhost/hotprobe:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - server
            - --listen=:7070
            - --data=/data
            - --write-token-file=/etc/hotprobe/secrets/write-token
            - --read-token-file=/etc/hotprobe/secrets/read-token
            - --tls-cert=/etc/hotprobe/secrets/tls.crt
            - --tls-key=/etc/hotprobe/secrets/tls.key
            - --retention=14d
            - --max-size=10GiB
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 100m
              memory: 256Mi
          ports:
            - name: api
              containerPort: 7070
          readinessProbe:
            httpGet: { path: /readyz, port: api, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: api, scheme: HTTPS }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - { name: secrets, mountPath: /etc/hotprobe/secrets, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: secrets
          secret:
            secretName: hotprobe
        - name: data
          persistentVolumeClaim:
            claimName: hotprobe-server
