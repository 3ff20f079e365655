image:
  # `make image` builds it. Put it where your nodes can pull it.
  repository: localhost/hotprobe
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret of your own with write-token and read-token, and for TLS tls.crt, tls.key and ca.crt. Without it the
# chart generates all five, and keeps them on upgrades. `helm template` cannot see the earlier ones, so name a
# Secret if you deploy that way.
existingSecret: ""

# Lets the agent use the security context constraint `privileged`, and leaves the server's user to the namespace.
# It is on by itself where the cluster has OpenShift's API.
openshift: false

agent:
  enabled: true
  # Any keys of the agent's config file, such as `namespaces: [shop]`, `profile: annotated` or `pyroscope: URL`.
  # Files of the Secret are in /etc/hotprobe/secrets: write-token, ca.crt, pyroscope-token and otlp-token.
  config: {}
  # Uploads wait here while the server is away.
  spoolMiB: 256
  # Beyond SYS_PTRACE, DAC_OVERRIDE, SETUID and SETGID; docs/kubernetes.md says what each one adds.
  extraCapabilities: []
  # Under the default profile the agent reaches only pods that have it too. {type: Unconfined} adds privileged pods,
  # those with a profile of their own, and the node's daemons. It takes Kubernetes 1.30.
  appArmorProfile: {}
  # Where containerd enforces SELinux: {type: spc_t}, or on Bottlerocket {type: super_t}.
  seLinuxOptions: {}
  # Further keys for the container.
  securityContext: {}
  # On-demand commands run within these limits too.
  resources:
    requests: { cpu: 20m, memory: 128Mi }
    limits: { cpu: "1", memory: 1Gi }
  nodeSelector: {}
  tolerations:
    - operator: Exists
  priorityClassName: ""
  podAnnotations: {}

server:
  # Without it, agent.config names a server, Pyroscope or an OTLP collector.
  enabled: true
  tls: true
  retention: 14d
  # The user and group of the server and its volume. With 0 the cluster chooses.
  uid: 65532
  # More than one needs ClickHouse.
  replicas: 1
  volume:
    size: 12Gi
    # Of the profiles on it. Leave SQLite's log some room.
    maxSize: 10GiB
    storageClass: ""
    # A claim of your own, in place of the chart's. `helm uninstall` keeps either.
    existingClaim: ""
  # Either of these replaces the volume: clickhouse://USER:PASSWORD@HOST:8123/DATABASE, or the name of a Secret
  # that has it under the key `url`.
  clickhouse:
    url: ""
    existingSecret: ""
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    # Queries take up to 512 MiB, dictionaries 160 MiB, and the import of a large pprof file up to 1 GiB.
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
