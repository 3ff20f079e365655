#!/usr/bin/env bash
# image.sh BINARY ARCHIVE [NAME:TAG]: the image that holds nothing but hotprobe.
set -euo pipefail

name=${3:-localhost/hotprobe:$("$1" --version | cut -d ' ' -f 2)}
[[ ${name##*/} == *:* ]] || { echo "the image's name needs a tag, as in $name:1" >&2 && exit 2; }
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
mkdir -p "$root/usr/bin"
strip -o "$root/usr/bin/hotprobe" "$1"
"$(dirname "$0")/oci-image.sh" "$2" "$root" "$name" /usr/bin/hotprobe
echo "$2 holds the image $name" >&2
