#!/usr/bin/env bash
# Prints deploy/hotprobe.yaml, which is the chart for those without Helm.
set -euo pipefail

cat <<'EOF'
# Made from deploy/helm/hotprobe by scripts/manifest.sh. Put your own image in, apply it, and then create the
# Secret "hotprobe" as docs/kubernetes.md shows.
apiVersion: v1
kind: Namespace
metadata:
  name: hotprobe
  labels:
    pod-security.kubernetes.io/enforce: privileged
EOF
helm template hotprobe "$(dirname "$0")/../deploy/helm/hotprobe" --namespace hotprobe --set existingSecret=hotprobe |
  grep -v -e '^# Source: ' -e '^$'
