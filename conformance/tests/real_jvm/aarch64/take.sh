#!/usr/bin/env bash
# Boots the machine that install.sh put in FOLDER, and plays one of the scenes of scenes.sh in it.
# Its files arrive in FOLDER/cores/CONFIGURATION/SCENE. The guest gets the FILEs in /job.
# Usage: take.sh FOLDER CONFIGURATION SCENE FILE...
set -euo pipefail
folder=$1 configuration=$2 scene=$3
output=$folder/cores/$configuration/$scene
job=$(mktemp --directory "$folder/job.XXXXXX")
trap 'rm -rf "$job" "$job.disk"' EXIT

kernel=stock cpu=neoverse-n1
case $configuration in
*_64k | *_39bit) kernel=${configuration##*_} ;;
# The architected cipher would take most of the emulator's time.
*_signed) cpu=max,pauth-impdef=on ;;
esac

cp --recursive "${@:4}" "$job"
{ cat "$(dirname "$0")/scenes.sh" && echo "take $configuration $scene"; } >"$job/run"
mkfs.ext2 -q -F -b 4096 -N 4096 -d "$job" "$job.disk" 16G >/dev/null
# The machine numbers its disks from the last.
timeout --foreground 3600 qemu-system-aarch64 -M virt -cpu "$cpu" \
    -smp 1 -m 2G -nographic -nic none -no-reboot \
    -kernel "$folder/$kernel/kernel" -initrd "$folder/$kernel/initrd" \
    -append 'console=ttyAMA0 quiet panic=-1' \
    -drive "file=$job.disk,format=raw,if=none,id=job,cache=unsafe" \
    -device virtio-blk-device,drive=job \
    -drive "file=$folder/root.disk,format=raw,if=none,id=root,readonly=on" \
    -device virtio-blk-device,drive=root </dev/null

debugfs -R "rdump /out $job" "$job.disk" 2>/dev/null
if [[ ! -s $job/out/core ]]; then
    echo "error: the guest left no core of $configuration in the scene $scene" >&2
    exit 1
fi
# debugfs writes holes out.
find "$job/out" -type f -size +1M -exec fallocate --dig-holes {} \;
rm -rf "$output"
mkdir -p "$(dirname "$output")"
mv "$job/out" "$output"
