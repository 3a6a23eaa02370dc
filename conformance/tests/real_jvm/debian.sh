# shellcheck shell=bash
# Downloads Debian's packages without installing them. The install scripts source this.
# apt gets a state of its own for each suite, so the machine's settings stay as they are.

fail() {
    echo "error: $1" >&2
    exit 2
}

# The mirror of Debian's main archive that the machine uses.
debian_mirror() {
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        awk '$1 !~ /-/ && $2 ~ /\/debian\/?$/ && !found++ { print $2 }'
}

# Usage: private_apt STATE ARGUMENT...
private_apt() {
    local foreign=()
    [[ $1 != *:arm64 ]] || foreign=(-o APT::Architecture=arm64 -o APT::Architectures=arm64)
    apt-get -qq "${foreign[@]}" -o Acquire::Retries=3 -o Acquire::Languages=none \
        -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceList="$1/sources.list" \
        -o Dir::Etc::SourceParts="$1/none" -o Dir::State::Lists="$1/lists" \
        -o Dir::State::status="$1/status" -o Dir::Cache="$1/cache" "${@:2}" >&2
}

# Reads the index of a suite into CACHE/apt-SUITE. `sid:arm64` is a suite of another architecture.
# Usage: debian_index CACHE SUITE
debian_index() {
    local state=$1/apt-$2 mirror
    command -v apt-get >/dev/null || fail "Debian's JDKs need apt-get; list your own in ZGC_JDKS"
    # Unstable moves, so its index is read again by each run of a script.
    if [[ ${updated_suites-} != *" $2 "* ]]; then
        mirror=${DEBIAN_MIRROR:-$(debian_mirror)}
        [[ $mirror ]] || fail "apt knows no mirror of Debian; name one in DEBIAN_MIRROR"
        mkdir -p "$state"/{none,lists/partial,cache/archives/partial}
        : >"$state/status"
        echo "deb [target=Packages signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
            "$mirror ${2%:*} main" >"$state/sources.list"
        private_apt "$state" update --error-on=any || fail "cannot read the index of Debian $2"
        updated_suites+=" $2 "
    fi
}

# Usage: debian_download CACHE SUITE FOLDER PACKAGE...
debian_download() {
    debian_index "$1" "$2"
    mkdir -p "$3"
    (cd "$3" && private_apt "$1/apt-$2" download "${@:4}") || fail "cannot download ${*:4}"
}
