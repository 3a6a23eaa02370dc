#!/bin/sh
# A job for any CI service. Commit it with known.txt, and keep zgc-results as the job's artifact.
# Usage: sh ci.sh --decoder 'COMMAND {core}' [OPTION...]
set -eu

# One commit and one edition give the same cases every time. Cache ~/.cargo/bin by that commit.
command -v zgc-conformance >/dev/null ||
    cargo install --locked --git "$ZGC_LAB_URL" --rev "$ZGC_LAB_COMMIT" zgc-conformance

mkdir -p zgc-results
exec zgc-conformance run --edition 2 --known-failures known.txt \
    --junit zgc-results/junit.xml --save zgc-results/failures "$@"
