#!/usr/bin/env bash
# oci-image.sh ARCHIVE FOLDER NAME:TAG[,NAME:TAG...] ENTRYPOINT...
# Packs FOLDER as an image of one layer. The same files give the same bytes. The archive is an OCI image layout,
# with the manifest.json that an older `docker load` needs too.
set -euo pipefail

archive=$1 folder=$2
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

layer=$(pack -C "$folder" . | store)
config=$(
  store <<EOF
{"architecture":"amd64","os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:$layer"]},
 "config":{"Env":["PATH=/usr/bin"],"Entrypoint":$(strings "${entrypoint[@]}")}}
EOF
)
manifest=$(
  store <<EOF
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json",
 "config":{$(descriptor config.v1+json "$config")},"layers":[{$(descriptor layer.v1.tar "$layer")}]}
EOF
)

entries=
for name in "${names[@]}"; do
  entries+="${entries:+,}{$(descriptor manifest.v1+json "$manifest"),\"annotations\":{"
  entries+="\"io.containerd.image.name\":\"$name\",\"org.opencontainers.image.ref.name\":\"${name##*:}\"}}"
done
echo "{\"schemaVersion\":2,\"manifests\":[$entries]}" >"$work/index.json"
echo '{"imageLayoutVersion":"1.0.0"}' >"$work/oci-layout"
cat >"$work/manifest.json" <<EOF
[{"Config":"blobs/sha256/$config","RepoTags":$(strings "${names[@]}"),"Layers":["blobs/sha256/$layer"]}]
EOF
pack --file "$archive" -C "$work" blobs index.json manifest.json oci-layout
