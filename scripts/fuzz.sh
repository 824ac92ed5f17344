#!/bin/sh
# Runs fuzz targets under libFuzzer, one at a time. It needs a C++ compiler, and stops at the first finding.
#
#   scripts/fuzz.sh [SECONDS [TARGET...]]    by default, each target for 600 seconds
#   scripts/fuzz.sh replay TARGET FILE...    runs saved inputs once
#
# Each target's corpus, output and findings are kept under fuzzing/ in the target folder.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh

has c++ || fail "a C++ compiler is needed to build libFuzzer"

# These flags are stable. Naming the host as the target keeps them off build scripts.
host=$(rustc --print host-tuple)
coverage="-Cpasses=sancov-module"
for option in level=4 inline-8bit-counters pc-table trace-compares; do
    coverage="$coverage -Cllvm-args=-sanitizer-coverage-$option"
done
RUSTFLAGS=$coverage cargo build --locked --profile fuzz --target "$host" \
    --package pawl-fuzz --features libfuzzer --example fuzz
program=$(target_folder)/$host/fuzz/examples/fuzz

# The journal targets write each input to disk, so prefer one in memory.
[ -w /dev/shm ] && export TMPDIR=/dev/shm
PAWL_FUZZ_SCRATCH=$(mktemp -d)
export PAWL_FUZZ_SCRATCH
trap 'rm -rf "$PAWL_FUZZ_SCRATCH"' EXIT

if [ "${1-}" = replay ]; then
    target=${2:?name a target}
    shift 2
    PAWL_FUZZ_TARGET=$target "$program" "$@"
    exit
fi

seconds=${1-600}
[ $# = 0 ] || shift
[ $# -gt 0 ] || set -- requests https mcp plugin records law ledger log

for target; do
    folder=$(target_folder)/fuzzing/$target
    mkdir -p "$folder/corpus"
    if ! PAWL_FUZZ_TARGET=$target PAWL_FUZZ_CORPUS=$folder/corpus "$program" -max_total_time="$seconds" \
        -max_len=16384 -timeout=60 -artifact_prefix="$folder/" "$folder/corpus" 2>"$folder/output"; then
        tail -n 30 "$folder/output" >&2
        fail "$target has a finding; the whole output is in $folder/output"
    fi
    printf '%s: %s\n' "$target" "$(grep DONE "$folder/output")"
done
