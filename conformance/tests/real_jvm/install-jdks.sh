#!/usr/bin/env bash
# Installs the JDKs of the real-JVM suite in FOLDER/RELEASE/lib/jvm, and prints the value for
# ZGC_JDKS. They come from conda-forge, and the newest from Debian unstable.
# Usage: install-jdks.sh FOLDER [RELEASE...]
set -euo pipefail
# shellcheck source=conformance/tests/real_jvm/debian.sh
source "$(dirname "$0")/debian.sh"

# The builds that the simulator's layouts were captured from, and the releases between them.
# Debian unstable keeps only its latest build of a release, so those cannot be pinned.
declare -A builds=(
    [11]=11.0.30 [17]=17.0.18 [20]=20.0.2 [21]=21.0.10
    [22]=22.0.1 [23]=23.0.2 [24]=24.0.2 [25]=25.0.2
    [26]=sid [27]=sid [28]=sid
)

install_from_conda() {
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

# The JDK needs a newer C library than a stable machine has, so it gets a root of its own.
install_from_debian() {
    local root=$folder/$1 file target
    local jdk=$root/usr/lib/jvm/java-$1-openjdk-amd64 libraries=$root/usr/lib/x86_64-linux-gnu
    local loader=$libraries/ld-linux-x86-64.so.2
    rm -rf "$root"
    debian_download "$folder/cache" "${builds[$1]}" "$root/packages" \
        "openjdk-$1"-{jre,jdk}-headless libc6 libstdc++6 libgcc-s1 zlib1g patchelf
    for file in "$root"/packages/*.deb; do
        dpkg --extract "$file" "$root"
    done
    rm -r "$root/packages"

    # Its configuration files are links to /etc.
    while IFS= read -r -d '' file; do
        target=$(readlink "$file")
        [[ ! -e $root$target ]] || ln -sfn "$root$target" "$file"
    done < <(find "$jdk" -type l -lname '/*' -print0)

    for file in "$jdk"/bin/* "$jdk/lib/jspawnhelper"; do
        "$loader" --library-path "$libraries" "$root/usr/bin/patchelf" --set-interpreter "$loader" \
            --force-rpath --set-rpath "\$ORIGIN:\$ORIGIN/../lib:$libraries" "$file"
    done
    "$jdk/bin/java" -version 2>/dev/null || fail "$jdk/bin/java does not start"
    # Last, since it marks the JDK as installed.
    mkdir -p "$root/lib"
    ln -s "../${jdk#"$root/"}" "$root/lib/jvm"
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
    if [[ ! -x $home/bin/java ]]; then
        case ${builds[$release]} in
        sid) install_from_debian "$release" ;;
        *) install_from_conda "$release" ;;
        esac
    fi
    homes+=("$home")
done
(IFS=: && echo "${homes[*]}")
