#!/usr/bin/env bash
# Runs a command of cargo for another platform, with a toolchain that it installs in FOLDER.
# conda-forge lacks some platforms' standard libraries for our Rust, so cargo builds them.
# Usage: cross.sh FOLDER TARGET COMMAND ARGUMENT...
set -euo pipefail
folder=$1 target=$2 command=$3
version=1.95.0

if [[ ! -d $folder/lib/rustlib/src ]]; then
    micromamba create --quiet --yes --no-deps --override-channels --channel conda-forge \
        --prefix "$folder" {rust,rust-src,rust-std-x86_64-unknown-linux-gnu}="$version" >&2
fi

# A check links nothing, so it does without a C compiler for zstd.
settings=()
[[ $command == build ]] || settings=(--config "target.$target.zstd.rustc-link-lib=['zstd']")

export PATH=$folder/bin:$PATH RUSTC_BOOTSTRAP=1
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
exec cargo "$command" -Zbuild-std --locked --target "$target" "${settings[@]}" "${@:4}"
