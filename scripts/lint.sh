#!/bin/sh
# Formatting, clippy, the dependency policy and shellcheck.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh

cargo deny --version >/dev/null 2>&1 || fail "cargo-deny is missing: cargo install --locked cargo-deny"
has shellcheck || fail "shellcheck is missing: apt-get install shellcheck"

set -x
cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- -D warnings
cargo deny --locked check licenses bans sources
git ls-files -z --cached --others --exclude-standard '*.sh' .ci/run | xargs -0 shellcheck --external-sources
