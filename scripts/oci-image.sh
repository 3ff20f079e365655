#!/usr/bin/env bash
# oci-image.sh ARCHIVE ARCH=FOLDER[,ARCH=FOLDER] NAME:TAG[,NAME:TAG...] ENTRYPOINT...
# Packs an image that has one layer for each CPU. The same files give the same bytes. The archive is an OCI image layout,
# with the manifest.json from which an older `docker load` takes the first CPU.
set -euo pipefail

archive=$1
IFS=, read -ra roots <<<"$2"
IFS=, read -ra names <<<"$3"
entrypoint=("${@:4}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/blobs/sha256"

for word in "${names[@]}" "${entrypoint[@]}"; do
  [[ $word =~ ^[A-Za-z0-9_./:-]+$ ]] || { echo "'$word' cannot be part of an image's name or command" >&2 && exit 2; }
done

pack() { tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=go=rX "$@"; }

# Stores standard input, and prints its digest.
store() {
  local digest
  digest=$(tee "$work/blob" | sha256sum)
  mv "$work/blob" "$work/blobs/sha256/${digest%% *}"
  echo "${digest%% *}"
}

# descriptor TYPE DIGEST
descriptor() {
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%d' "$1" "$2" \
    "$(stat -c %s "$work/blobs/sha256/$2")"
}

strings() {
  local list
  printf -v list '"%s",' "$@"
  echo "[${list%,}]"
}

manifests=
for root in "${roots[@]}"; do
  platform="\"architecture\":\"${root%%=*}\",\"os\":\"linux\""
  layer=$(pack -C "${root#*=}" . | store)
  config=$(
    store <<EOF
{$platform,"rootfs":{"type":"layers","diff_ids":["sha256:$layer"]},
 "config":{"Env":["PATH=/usr/bin"],"Entrypoint":$(strings "${entrypoint[@]}")}}
EOF
  )
  manifest=$(
    store <<EOF
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json",
 "config":{$(descriptor config.v1+json "$config")},"layers":[{$(descriptor layer.v1.tar "$layer")}]}
EOF
  )
  [[ $manifests ]] || cat >"$work/manifest.json" <<EOF
[{"Config":"blobs/sha256/$config","RepoTags":$(strings "${names[@]}"),"Layers":["blobs/sha256/$layer"]}]
EOF
  manifests+="${manifests:+,}{$(descriptor manifest.v1+json "$manifest"),\"platform\":{$platform}}"
done
index=$(store <<<"{\"schemaVersion\":2,\"mediaType\":\"application/vnd.oci.image.index.v1+json\",\"manifests\":[$manifests]}")

entries=
for name in "${names[@]}"; do
  entries+="${entries:+,}{$(descriptor index.v1+json "$index"),\"annotations\":{"
  entries+="\"io.containerd.image.name\":\"$name\",\"org.opencontainers.image.ref.name\":\"${name##*:}\"}}"
done
echo "{\"schemaVersion\":2,\"manifests\":[$entries]}" >"$work/index.json"
echo '{"imageLayoutVersion":"1.0.0"}' >"$work/oci-layout"
pack --file "$archive" -C "$work" blobs index.json manifest.json oci-layout
