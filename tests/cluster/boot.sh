#!/usr/bin/env bash
# Usage: boot.sh NAME DISK HIDDEN KEPT    (the last two are folders joined by colons)
# Process 1 of a test host, in fresh namespaces. The host ends when standard input closes.
set -euo pipefail
name=$1 disk=$2
IFS=: read -ra hidden <<<"$3"
IFS=: read -ra kept <<<"$4"

hostname "$name"
ip link set lo up
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd /run/disk
mount --bind "$disk" /run/disk
for file in passwd hosts; do mount --bind "/run/disk/$file" "/etc/$file"; done

# What is kept, such as the Python environment, may lie inside what is hidden.
for n in "${!kept[@]}"; do mount --mkdir --bind "${kept[n]}" "/run/kept/$n"; done
for folder in "${hidden[@]}"; do
  if [[ -d $folder ]]; then mount -t tmpfs tmpfs "$folder"; fi
done
mount --bind /run/disk/tmp /tmp
for n in "${!kept[@]}"; do mount --mkdir --bind "/run/kept/$n" "${kept[n]}"; done

/usr/sbin/sshd -f /run/disk/sshd_config -E /run/disk/sshd.log
echo up
cat
