#!/bin/sh
# Runs the benchmark with these arguments. Its peer is $OPA, or `opa` on PATH, or installed under the target folder.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh
. scripts/tools.sh

version=1.17

is_peer() {
    "$1" version 2>/dev/null | grep -q "^Version: $version\."
}

if [ -z "${OPA:-}" ] && ! is_peer opa; then
    prefix=$(target_folder)/tools/opa
    export OPA="$prefix/bin/opa"
    if ! is_peer "$OPA"; then
        has micromamba || fail "the peer is Open Policy Agent $version. Put its \`opa\` on PATH, name it in OPA," \
            "or install micromamba, with which this script fetches it from conda-forge"
        conda_install "$prefix" "opa=$version"
    fi
fi
apt_install b3sum:b3sum rg:ripgrep bwrap:bubblewrap socat:socat /usr/bin/time:time
use_npm file-server
use_npm sandbox
exec cargo bench --locked -p pawl --bench targets -- "$@"
