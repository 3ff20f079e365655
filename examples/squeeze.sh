#!/usr/bin/env bash
# The two incidents that come from outside a shop. Each lasts until Ctrl-C, or the end of its input.
#   squeeze.sh quota CORES PID...   holds the processes to a CPU quota (as root)
#   squeeze.sh neighbours PID...    fills the cores with others, which have more right to them
set -euo pipefail

quota() {
  local root=/sys/fs/cgroup controller='' microseconds pid
  [[ -d $root/cpu ]] && root=$root/cpu controller=cpu
  group=$root/squeeze-$$
  home=$root$(sed -nE "s/^[0-9]+:(${controller}|${controller:-none},[^:]*)://p" "/proc/$2/cgroup")
  microseconds=$(awk -v cores="$1" 'BEGIN { print int(cores * 100000) }')
  mkdir "$group"
  trap release EXIT
  if [[ -n $controller ]]; then
    echo "$microseconds" >"$group/cpu.cfs_quota_us"
  else
    echo "$microseconds 100000" >"$group/cpu.max"
  fi
  for pid in "${@:2}"; do echo "$pid" >"$group/cgroup.procs"; done
}

release() {
  local pid pids
  mapfile -t pids <"$group/cgroup.procs"
  for pid in "${pids[@]}"; do echo "$pid" >"$home/cgroup.procs" || true; done
  rmdir "$group"
}

neighbours() {
  local count pid
  for pid in "$@"; do (cd "/proc/$pid/task" && renice -n 8 -p [0-9]* >/dev/null); done
  # A kernel with autogroups shares the cores out between sessions first.
  if [[ -w /proc/$1/autogroup && $(<"/proc/$1/autogroup") != "$(</proc/$$/autogroup)" ]]; then
    echo 8 >"/proc/$1/autogroup"
  fi
  for ((count = 4 * $(nproc); count > 0; count--)); do
    while kill -0 $$ 2>/dev/null; do :; done &
  done
}

case ${1:-} in
  quota) quota "${@:2}" ;;
  neighbours) neighbours "${@:2}" ;;
  *) sed -n '2,4s/^# //p' "$0" >&2 && exit 2 ;;
esac
echo ready
read -r || true
