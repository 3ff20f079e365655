#!/usr/bin/env bash
# image.sh ARCHIVE NAME:TAG ARCH=BINARY...: the image that holds hotprobe, and the authorities that public servers have
# their certificates from.
set -euo pipefail
# shellcheck source=scripts/setup-debian.sh
source "$(dirname "$0")/setup-debian.sh"

name=$2
[[ ${name##*/} == *:* ]] || { echo "the image's name needs a tag, as in $name:1" >&2 && exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
roots=
for build in "${@:3}"; do
  arch=${build%%=*}
  mkdir -p "$work/$arch"/{usr/bin,etc/ssl/certs}
  "$(strip_for "$arch")" -o "$work/$arch/usr/bin/hotprobe" "${build#*=}"
  # Mozilla's list, without what this machine's owner has added to it.
  cat /usr/share/ca-certificates/mozilla/*.crt >"$work/$arch/etc/ssl/certs/ca-certificates.crt"
  roots+=${roots:+,}$arch=$work/$arch
done
"$(dirname "$0")/oci-image.sh" "$1" "$roots" "$name" /usr/bin/hotprobe
echo "$1 holds the image $name" >&2
