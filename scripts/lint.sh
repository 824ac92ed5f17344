#!/bin/sh
# Formatting, clippy, the dependency policy, shellcheck, ruff and mypy for the second verifier, ruff and Biome for
# the tests that are scripts, and Biome and TypeScript for the dashboard's page.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh
. scripts/tools.sh

cargo deny --version >/dev/null 2>&1 || fail "cargo-deny is missing: cargo install --locked cargo-deny"
has shellcheck || fail "shellcheck is missing: apt-get install shellcheck"
use_npm lint

set -x
cargo fmt --all --check
cargo clippy --workspace --all-targets --features pawl-fuzz/libfuzzer --locked -- -D warnings
cargo deny --locked check licenses bans sources
git ls-files -z --cached --others --exclude-standard '*.sh' .ci/run 'deploy/debian/p*' |
    xargs -0 shellcheck --external-sources
scripts/verifier.sh lint
target/verifier/venv/bin/ruff format --config verifier/pyproject.toml --no-cache --check --quiet scripts
target/verifier/venv/bin/ruff check --config verifier/pyproject.toml --no-cache --quiet scripts
biome ci --error-on-warnings --indent-style=space --line-width=120 scripts audit/src/dashboard/page
tsc --project audit/src/dashboard/page
