#!/bin/sh
# Builds relay.rs in the Rust template, with the example's pinned crates. This one runs outside the container.
# Usage: build-relay.sh PROGRAMS OUTPUT
set -eu
. scripts/full/lib.sh
. scripts/tools.sh

builds=$(target_folder)/plugins
use_wasm_rust
expect 0 Wrote "$1/pawl" plugin new relay --folder "$scratch/relay"
cp scripts/full/systemd/relay.rs "$scratch/relay/src/lib.rs"
cp examples/csv/Cargo.lock "$scratch/relay"
CARGO_BUILD_BUILD_DIR=$builds env --chdir "$scratch/relay" \
    cargo build --quiet --release --target wasm32-unknown-unknown --target-dir target
cp "$scratch/relay/target/wasm32-unknown-unknown/release/plugin.wasm" "$2"
