#!/usr/bin/env bash
# guest.sh amd64|arm64|arm64-signed COMMAND...: runs COMMAND as root on Debian's own kernel, in an emulated machine with
# cgroup v2, AppArmor and Yama, and no network but loopback. It sees the checkout and the cache where they are here.
set -euo pipefail

scripts=$(dirname "$(realpath "$0")")
checkout=$(dirname "$scripts")
cache=${HOTPROBE_CACHE:-$HOME/.cache/hotprobe}
"$scripts/setup.sh" "guest-$1"
image=$cache/guest-$1
job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT

case $1 in
  amd64) qemu=(qemu-system-x86_64 -cpu 'max,la57=off') console=ttyS0 ;;
  arm64) qemu=(qemu-system-aarch64 -machine virt -cpu neoverse-n1) console=ttyAMA0 ;;
  # The architecture's own cipher for signatures, and SVE, are very slow to emulate.
  arm64-signed) qemu=(qemu-system-aarch64 -machine virt -cpu 'max,pauth-impdef=on,sve=off,sme=off') console=ttyAMA0 ;;
esac
[[ $1 == amd64 ]] || cache=$cache/arm64

cp "$scripts/guest-init.sh" "$job/init"
{
  printf 'export HOTPROBE_GUEST=%q HOTPROBE_CACHE=%q CI=%q\n' "$1" "$cache" "${CI:-}"
  printf 'checkout=%q\ncommand=(%s)\n' "$checkout" "$(printf '%q ' "${@:2}")"
} >"$job/settings"

share() { qemu+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:-}"); }
share job "$job"
share checkout "$checkout"
share cache "$cache" ,readonly=on
"${qemu[@]}" -accel tcg,thread=multi -smp 2 -m 4G -nodefaults -nic none -display none -serial stdio -no-reboot \
  -drive "file=${image//,/,,}/disk,if=virtio,format=raw,snapshot=on" -kernel "$image/kernel" -initrd "$image/initrd" \
  -append "console=$console loglevel=1 panic=-1 mitigations=off" </dev/null
[[ -f $job/status ]] || { echo "guest: the machine stopped before its command ended" >&2 && exit 1; }
exit "$(<"$job/status")"
