#!/bin/sh
# Formatting, clippy, the dependency policy, shellcheck, and ruff and mypy for the second verifier.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh

cargo deny --version >/dev/null 2>&1 || fail "cargo-deny is missing: cargo install --locked cargo-deny"
has shellcheck || fail "shellcheck is missing: apt-get install shellcheck"

set -x
cargo fmt --all --check
cargo clippy --workspace --all-targets --features pawl-fuzz/libfuzzer --locked -- -D warnings
cargo deny --locked check licenses bans sources
git ls-files -z --cached --others --exclude-standard '*.sh' .ci/run | xargs -0 shellcheck --external-sources
scripts/verifier.sh lint
