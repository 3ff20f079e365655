#!/usr/bin/env bash
# package.sh FOLDER: makes the tarball and the .deb there. ARCH and OUT are as for install.sh.
set -euo pipefail
umask 022

scripts=$(dirname "$(realpath "$0")")
version=$(<"$scripts/../probes/VERSION")
command -v dpkg-deb >/dev/null || { echo 'package: it needs dpkg-deb; make install works anywhere' >&2 && exit 1; }
arch=${ARCH:-$(dpkg --print-architecture)}
mkdir -p "$1"
out=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# It is laid out for /usr/local; the binary runs from anywhere.
tarball() {
  local name=hotprobe-$version-linux-${arch/amd64/x64}
  "$scripts/install.sh" /usr/local "$work/tarball"
  mv "$work/tarball/usr/local" "$work/$name"
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
  echo "$out/$name.tar.gz"
}

# It starts no service, so it has no scripts to run.
deb() {
  local root=$work/deb file=$out/hotprobe_${version}_$arch.deb
  "$scripts/install.sh" /usr "$root"
  mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
  gzip -9n "$root/usr/share/man/man1/hotprobe.1"
  ln -s NOTICES "$root/usr/share/doc/hotprobe/copyright"
  # It may come to hold a password.
  install -D -m 600 "$root/usr/share/hotprobe/agent.conf" "$root/etc/hotprobe/agent.conf"
  mkdir "$root/DEBIAN"
  echo /etc/hotprobe/agent.conf >"$root/DEBIAN/conffiles"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  cat >"$root/DEBIAN/control" <<END
Package: hotprobe
Version: $version
Architecture: $arch
Maintainer: ${MAINTAINER:-The hotprobe project}
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Section: devel
Priority: optional
Description: profiler for running .NET and PHP processes
 hotprobe shows the hot methods, threads and stacks of a process on a host,
 in a container, in a Kubernetes pod or on a phone, with no restart.
END
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$file" >/dev/null
  echo "$file"
}

tarball
deb
