#!/bin/sh
# Formatting, clippy, the dependency policy, shellcheck, ruff and mypy for the second verifier, ruff and Biome for
# the tests that are scripts, and Biome and TypeScript for the dashboard's page.
# The plugins' templates and examples get the same as other code of their language.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh
. scripts/tools.sh

cargo deny --version >/dev/null 2>&1 || fail "cargo-deny is missing: cargo install --locked cargo-deny"
has shellcheck || fail "shellcheck is missing: apt-get install shellcheck"
use_npm lint
use_pip plugins
plugin_builds=$(target_folder)/plugins-lint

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

rustfmt --edition 2024 --check examples/csv/src/lib.rs plugins/templates/rust/src/lib.rs scripts/full/systemd/relay.rs
cargo clippy --manifest-path examples/csv/Cargo.toml --target-dir "$plugin_builds" --locked -- -D warnings
rm -rf "$plugin_builds/bindings"
componentize-py -d plugins/wit -w plugin bindings "$plugin_builds/bindings"
for app in examples/github/app.py plugins/templates/python/app.py; do
    target/verifier/venv/bin/ruff format --config verifier/pyproject.toml --no-cache --check --quiet $app
    target/verifier/venv/bin/ruff check --config verifier/pyproject.toml --no-cache --quiet $app
    MYPYPATH=$plugin_builds/bindings target/verifier/venv/bin/mypy --strict --follow-imports silent \
        --cache-dir "$plugin_builds/mypy" $app
done
