#!/usr/bin/env bash
# Installs the JDKs of the real-JVM suite from conda-forge, and prints the value for ZGC_JDKS.
# Usage: install-jdks.sh FOLDER [RELEASE...]
set -euo pipefail

# The builds that the simulator's layouts were captured from, and the releases between them.
declare -A builds=(
    [11]=11.0.30 [17]=17.0.18 [20]=20.0.2 [21]=21.0.10
    [22]=22.0.1 [23]=23.0.2 [24]=24.0.2 [25]=25.0.2
)

fail() {
    echo "error: $1" >&2
    exit 2
}

install() {
    command -v micromamba >/dev/null ||
        fail "micromamba is not installed; install it, or list your own JDK homes in ZGC_JDKS"
    # Without dependencies: a headless JVM needs only libc, libstdc++ and zlib from the system.
    for _ in 1 2 3; do
        micromamba create --quiet --yes --no-deps --override-channels --channel conda-forge \
            --root-prefix "$folder/cache" --prefix "$folder/$1" "openjdk=${builds[$1]}" >&2 &&
            return
    done
    fail "cannot install JDK ${builds[$1]}"
}

(($#)) || fail "usage: $0 FOLDER [RELEASE...]"
mkdir -p "$1"
folder=$(realpath "$1")
shift
releases=("$@")
(($#)) || mapfile -t releases < <(printf '%s\n' "${!builds[@]}" | sort -n)

homes=()
for release in "${releases[@]}"; do
    [[ -v builds[$release] ]] || fail "no JDK $release; choose from ${!builds[*]}"
    home=$folder/$release/lib/jvm
    [[ -x $home/bin/java ]] || install "$release"
    homes+=("$home")
done
(IFS=: && echo "${homes[*]}")
