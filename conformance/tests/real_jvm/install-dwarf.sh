#!/usr/bin/env bash
# Fetches Debian's libjvm.so of each release with its DWARF, as FOLDER/RELEASE/libjvm.so and
# libjvm.debug. The file `version` beside them names the build. Each takes a minute and up to 1 GB.
# Usage: install-dwarf.sh [--aarch64] FOLDER [RELEASE...]
set -euo pipefail
# shellcheck source=conformance/tests/real_jvm/debian.sh
source "$(dirname "$0")/debian.sh"

declare -A suites=([11]=sid [17]=bookworm [21]=sid [25]=sid [26]=sid [27]=sid [28]=sid)
suffix=
if [[ ${1-} == --aarch64 ]]; then
    suffix=:arm64
    unset 'suites[11]'
    export GDB=gdb-multiarch OBJCOPY=aarch64-linux-gnu-objcopy
    shift
fi

# Usage: extract PACKAGE PATTERN
extract() {
    dpkg-deb --fsys-tarfile "$1" | tar --extract --to-stdout --wildcards "$2"
}

install() {
    local work=$folder/$1.partial id
    rm -rf "$work"
    debian_download "$folder/cache" "${suites[$1]}$suffix" "$work" "openjdk-$1"-{jre-headless,dbg}
    dpkg-deb --field "$work"/*-dbg_*.deb Version >"$work/version"
    extract "$work"/*-headless_*.deb '*/lib/server/libjvm.so' >"$work/libjvm.so"
    id=$(readelf --notes "$work/libjvm.so" | awk '/Build ID/ { print $3 }')
    extract "$work"/*-dbg_*.deb "*/.build-id/${id:0:2}/${id:2}.debug" >"$work/libjvm.debug"
    rm "$work"/*.deb
    # gdb then answers in a second, where it would take twenty.
    "${OBJCOPY:-objcopy}" --decompress-debug-sections "$work/libjvm.debug"
    gdb-add-index "$work/libjvm.debug"
    mv "$work" "$folder/$1"
}

(($#)) || fail "usage: $0 [--aarch64] FOLDER [RELEASE...]"
mkdir -p "$1"
folder=$(realpath "$1")
shift
releases=("$@")
(($#)) || mapfile -t releases < <(printf '%s\n' "${!suites[@]}" | sort -n)

for release in "${releases[@]}"; do
    [[ -v suites[$release] ]] || fail "Debian has no JDK $release; choose from ${!suites[*]}"
    [[ -d $folder/$release ]] || install "$release"
done
