#!/usr/bin/env bash
# Installs the parts of the emulated AArch64 machine in FOLDER. A part is `root`, the disk with the
# JDKs, or a kernel: `stock` is Debian's, and `64k` and `39bit` are built from Debian's source.
# Usage: install.sh FOLDER PART...
set -euo pipefail
# shellcheck source=conformance/tests/real_jvm/debian.sh
source "$(dirname "$0")/../debian.sh"

RELEASES=(17 21 25 26 27 28)
# In the order in which they need each other.
MODULES=(virtio virtio_ring virtio_mmio virtio_blk)
# What a JVM and the guest's scripts need beyond the smallest kernel.
FEATURES=(
    SMP MULTIUSER PRINTK TTY SERIAL_AMBA_PL011 SERIAL_AMBA_PL011_CONSOLE BLK_DEV_INITRD BLOCK BLK_DEV
    VIRTIO_MENU VIRTIO_MMIO VIRTIO_BLK EXT2_FS BINFMT_ELF BINFMT_SCRIPT COREDUMP ELF_CORE PROC_FS
    PROC_SYSCTL PROC_PAGE_MONITOR SYSFS DEVTMPFS SHMEM TMPFS FUTEX EPOLL EVENTFD POSIX_TIMERS
    HIGH_RES_TIMERS ADVISE_SYSCALLS FILE_LOCKING MEMBARRIER CROSS_MEMORY_ATTACH NET UNIX SLUB
)

# Usage: unpack SUITE ROOT PACKAGE...
unpack() {
    local package
    debian_download "$folder/cache" "$1:arm64" "$2/packages" "${@:3}"
    for package in "$2"/packages/*.deb; do
        dpkg --extract "$package" "$2"
    done
    rm -r "$2/packages"
}

install_root() {
    local root=$folder/root release packages=()
    for release in "${RELEASES[@]}"; do
        packages+=("openjdk-$release-jre-headless")
    done
    rm -rf "$root"
    unpack sid "$root" "${packages[@]}" busybox-static jattach libc6 libstdc++6 libgcc-s1 zlib1g
    ln -s usr/bin usr/lib "$root"
    # The guest sees the JDKs where the host does, so that its cores name libraries that exist.
    mkdir -p "$root"/{dev,proc,sys,tmp,job} "$root$root"
    echo "$root" >"$root/host-path"
    mkfs.ext2 -q -F -b 4096 -d "$root" "$folder/root.partial" 2G >&2
    mv "$folder/root.partial" "$folder/root.disk"
}

# Usage: pack_initrd KERNEL [MODULE...]
pack_initrd() {
    local tree=$folder/$1.partial/initrd
    mkdir -p "$tree"/{dev,root}
    cp "$folder/root/usr/bin/busybox" "${@:2}" "$tree"
    {
        echo '#!/busybox sh'
        (($# == 1)) || basename --multiple "${@:2}" | sed 's|^|/busybox insmod /|'
        cat "$here/init.sh"
    } >"$tree/init"
    chmod +x "$tree/init"
    mkdir "$folder/$1"
    (cd "$tree" && find . | cpio --quiet --create --format newc) >"$folder/$1/initrd"
}

install_stock() {
    local work=$folder/stock.partial image module modules=()
    debian_download "$folder/cache" bookworm:arm64 "$work" linux-image-cloud-arm64
    image=$(dpkg-deb --field "$work"/*.deb Depends | cut -d' ' -f1)
    unpack bookworm "$work" "$image"
    for module in "${MODULES[@]}"; do
        mapfile -t -O "${#modules[@]}" modules < <(find "$work" -name "$module.ko")
    done
    pack_initrd stock "${modules[@]}"
    mv "$work"/boot/vmlinuz-* "$folder/stock/kernel"
}

# Debian has no kernel with 64 KiB pages or with few address bits.
# Usage: build_kernel NAME FEATURE...
build_kernel() {
    local work=$folder/$1.partial
    local make=(make -s -C "$work/linux" ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
    unpack bookworm "$work" linux-source-6.1
    mkdir "$work/linux"
    tar --extract --file "$work"/usr/src/linux-source-*.tar.xz --directory "$work/linux" \
        --strip-components 1 --exclude '*/drivers/gpu/drm/amd/include' --exclude '*/boot/dts/*/*'
    printf 'CONFIG_%s=y\n' EXPERT CC_OPTIMIZE_FOR_SIZE "${FEATURES[@]}" "${@:2}" >"$work/features"
    "${make[@]}" allnoconfig KCONFIG_ALLCONFIG="$work/features" >&2
    "${make[@]}" -j"$(nproc)" Image >&2
    pack_initrd "$1"
    mv "$work/linux/arch/arm64/boot/Image" "$folder/$1/kernel"
}

(($# > 1)) || fail "usage: $0 FOLDER PART..."
here=$(realpath "$(dirname "$0")")
mkdir -p "$1"
folder=$(realpath "$1")
for part in "${@:2}"; do
    [[ ! -e $folder/$part.disk && ! -e $folder/$part/kernel ]] || continue
    rm -rf "${folder:?}/$part" "$folder/$part.partial"
    case $part in
    root) install_root ;;
    stock) install_stock ;;
    64k) build_kernel 64k ARM64_64K_PAGES ARM64_VA_BITS_42 ;;
    39bit) build_kernel 39bit ARM64_4K_PAGES ARM64_VA_BITS_39 ;;
    *) fail "there is no part $part; choose from root stock 64k 39bit" ;;
    esac
    rm -rf "$folder/$part.partial"
done
