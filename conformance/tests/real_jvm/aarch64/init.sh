# shellcheck shell=sh
# The guest's first process: it mounts the two disks, runs the job, and switches the machine off.
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext2 -o ro /dev/vda /root
/busybox mount --bind /root "/root$(/busybox cat /root/host-path)"
/busybox mount -t ext2 /dev/vdb /root/job
/busybox mount -t devtmpfs dev /root/dev
/busybox mount -t proc proc /root/proc
/busybox mount -t sysfs sys /root/sys
/busybox mount -t tmpfs tmp /root/tmp
/busybox chroot /root busybox sh /job/run
/busybox umount /root/job
/busybox sync
/busybox poweroff -f
