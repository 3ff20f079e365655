#!/bin/bash
# The first process of a machine of guest.sh, which has put it in /job beside its settings.
# shellcheck disable=SC1091,SC2154
source /job/settings
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1

attach() { mkdir -p "$2" && mount -t "$1" -o "${4:-defaults}" "${3:-$1}" "$2"; }
attach devtmpfs /dev
attach proc /proc
attach sysfs /sys
attach cgroup2 /sys/fs/cgroup
attach securityfs /sys/kernel/security
attach devpts /dev/pts
attach tmpfs /dev/shm
attach tmpfs /run
attach 9p "$checkout" checkout trans=virtio,msize=524288,cache=mmap
attach 9p "$HOTPROBE_CACHE" cache trans=virtio,msize=524288,cache=loose,ro
ln -s /proc/self/fd /dev/fd
rm -rf /var/run && ln -s /run /var/run
busybox ip link set lo up
echo '+cpu +cpuset +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control

cd "$checkout" && "${command[@]}"
echo $? >/job/status
busybox poweroff -f
