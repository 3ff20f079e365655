#!/usr/bin/env bash
# Installs what is missing for the named groups: setup.sh GROUP...
set -euo pipefail

debian_packages() {
  local missing=() package sudo=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

for group in "$@"; do
  case $group in
    build)
      debian_packages g++ cmake ninja-build libcli11-dev libfmt-dev nlohmann-json3-dev libprotozero-dev \
        libzstd-dev zlib1g-dev
      ;;
    unit) debian_packages libgtest-dev libgmock-dev ;;
  esac
done
