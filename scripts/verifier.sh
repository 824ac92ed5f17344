#!/bin/sh
# Runs, lints or tests the second verifier, in a Python environment of its own under the target folder.
#
#   scripts/verifier.sh run FRAMES [--ledger LEDGER]
#   scripts/verifier.sh lint
#   scripts/verifier.sh test [PYTEST ARGUMENTS]
set -eu

caller=$PWD
cd "$(dirname "$0")/.."
. scripts/lib.sh

source=$PWD/verifier
environment=$PWD/target/verifier/venv
python=$environment/bin/python
export PYTHONDONTWRITEBYTECODE=1

if ! cmp -s "$source/requirements.txt" "$environment/requirements.txt"; then
    python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "Python 3.11 or later is needed, with venv: apt-get install python3-venv"
    python3 -m venv --clear "$environment"
    "$python" -m pip install --quiet --disable-pip-version-check --requirement "$source/requirements.txt" >&2
    cp "$source/requirements.txt" "$environment/"
fi

case ${1-} in
run)
    shift
    cd "$caller"
    PYTHONPATH=$source exec "$python" -m pawl_verify "$@"
    ;;
lint)
    cd "$source"
    "$python" -m ruff format --check --quiet
    "$python" -m ruff check --quiet
    "$python" -m mypy
    ;;
test)
    shift
    cargo build --locked --package pawl
    PAWL=$(target_folder)/debug/pawl
    export PAWL
    cd "$source"
    exec "$python" -m pytest --quiet "$@"
    ;;
*)
    fail "the first argument must be run, lint or test"
    ;;
esac
