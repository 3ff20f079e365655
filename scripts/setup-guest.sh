# shellcheck shell=bash disable=SC2154
# The emulated machines of scripts/guest.sh. setup.sh reads this file and defines $cache and the functions used here.

readonly GUEST_BASE=('?essential' busybox-static kmod mount procps python3-pytest libstdc++6 zlib1g runc strace wrk musl)
readonly GUEST_RUNTIMES=(6.0.36 7.0.20 8.0.31 9.0.23 10.0.0 11.0.0)

# The kernel has the drivers of its disk and of shared folders as modules.
make_initrd() {
  local root=$1 work=$2/initrd.d release
  release=$(basename "$root"/usr/lib/modules/*)
  depmod --basedir "$root" "$release"
  mkdir -p "$work"/{dev,new}
  cp "$root/usr/bin/busybox" "$work"
  {
    echo '#!/busybox sh'
    modprobe --dirname "$root" --set-version "$release" --all --show-depends \
      virtio_pci virtio_blk ext4 crc32c_generic 9p 9pnet_virtio | while read -r verb path _; do
      [[ $verb == insmod && ! -e $work/${path##*/} ]] || continue
      cp "$path" "$work"
      echo "/busybox insmod /${path##*/} 2>&-"
    done
    echo '/busybox mount -t devtmpfs dev /dev && /busybox mount -t ext4 /dev/vda /new'
    echo '/busybox mkdir /new/job && /busybox mount -t 9p -o trans=virtio job /new/job'
    echo 'exec /busybox switch_root /new /job/init'
  } >"$work/init"
  chmod +x "$work/init"
  (cd "$work" && find . | cpio --create --format=newc --quiet) >"$2/initrd"
  cp "$root/boot/vmlinuz-$release" "$2/kernel"
  rm -r "$work"
}

# make_guest ARCH 'SUITE...' 'PACKAGE...' FOLDER
make_guest() {
  local root=$4/root name packages
  read -ra packages <<<"$3"
  for name in bin sbin lib lib64; do
    mkdir -p "$root/usr/$name"
    ln -s "usr/$name" "$root/$name"
  done
  APT_ARCH=$1 download_with_dependencies "$root" "$2" "${GUEST_BASE[@]}" "${packages[@]}"
  # A later release has the libraries for it too.
  APT_ARCH=$1 private_apt "$root" deb 'bookworm bookworm-security' download php8.2-{cli,opcache}
  unpack_all_in "$root"
  # No package's script has run. This is as much of their work as the tests need.
  for name in passwd group; do cp "$root/usr/share/base-passwd/$name.master" "$root/etc/$name"; done
  echo '127.0.0.1 localhost' >"$root/etc/hosts"
  ln -sfn mawk "$root/usr/bin/awk"
  rm -rf "$root"/usr/share/{doc,locale,man} "$root"/usr/lib/modules/*/kernel/{sound,drivers/{gpu,media,net/wireless}}
  # Under emulation, compiling these would take half a minute at each start.
  /usr/bin/python3 -m compileall -qq -j 0 -s "$root" -p / "$root"/usr/lib/python3* || true
  make_initrd "$root" "$4"
  mke2fs -q -t ext4 -d "$root" "$4/disk" 8G >/dev/null
  rm -rf "$root"
}

# PHP 8.2's headers for arm64, with a php-config that runs here.
unpack_arm64_php() {
  APT_ARCH=arm64 private_apt "$1" deb 'bookworm bookworm-security' download php8.2-dev
  unpack_all_in "$1"
  printf '#!/bin/sh\necho %q\n' "${1%.partial}/usr/include/php/20220829" >"$1/php-config"
  chmod +x "$1/php-config"
}

arm64_runtimes() {
  local version
  for version in "${GUEST_RUNTIMES[@]}"; do
    cached "arm64/dotnet-$version" unpack_runtime_packs linux-arm64 "$version"
    # NuGet has no launcher for that CPU.
    [[ -x $cache/arm64/dotnet-$version/lib/dotnet/dotnet ]] ||
      aarch64-linux-gnu-g++ -O1 "$scripts/../tests/workloads/native/launcher.cpp" -o "$cache/arm64/dotnet-$version/lib/dotnet/dotnet"
  done
}

# guest NAME
guest() {
  local php='php8.2-cli php8.2-fpm php8.2-opcache nginx'
  debian_packages cpio e2fsprogs kmod
  if [[ $1 == amd64 ]]; then
    debian_packages qemu-system-x86
  else
    debian_packages qemu-system-arm g++-aarch64-linux-gnu
    arm64_runtimes
    cached arm64/php-8.2-headers unpack_arm64_php
  fi
  case $1 in
    amd64) cached guest-amd64 make_guest amd64 'bookworm bookworm-security' "linux-image-amd64 docker.io apparmor $php" ;;
    arm64) cached guest-arm64 make_guest arm64 'bookworm bookworm-security' "linux-image-arm64 binutils postgresql-15 $php" ;;
    # Debian 13 signs return addresses, and has a kernel with pages of 16 KiB.
    arm64-signed) cached guest-arm64-signed make_guest arm64 trixie 'linux-image-arm64-16k php8.4-cli' ;;
    *) fail "no such guest: $1" ;;
  esac
}
