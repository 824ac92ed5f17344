# shellcheck shell=sh
# What the scripts share. Source it from the root of the checkout.

# The programs beside `pawl`.
# shellcheck disable=SC2034 # other scripts use it
HELPERS='pawl-gate pawl-shield pawl-composer pawl-membrane pawl-actuator pawl-worker pawl-outbound pawl-plugins'

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

# contains TEXT PART
contains() {
    case $1 in *"$2"*) return 0 ;; *) return 1 ;; esac
}

# Cargo's target folder, wherever the environment or a configuration file has put it.
target_folder() {
    cargo metadata --no-deps --format-version 1 | sed -n 's/.*"target_directory":"\([^"]*\)".*/\1/p'
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "this needs root, and there is no sudo. Run it as root: $*"
    fi
}

# apt_install PROGRAM:PACKAGE... installs the package of each program that is missing.
apt_install() {
    packages=
    for pair; do
        has "${pair%:*}" || packages="$packages ${pair#*:}"
    done
    [ -n "$packages" ] || return 0
    has apt-get || fail "install what Debian calls:$packages"
    as_root apt-get update -qq
    # shellcheck disable=SC2086 # one word for each package
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages
}

# conda_install FOLDER PACKAGE...
conda_install() {
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

# within SECONDS COMMAND... tries it until it succeeds, for at least that long.
within() {
    deadline=$(($(date +%s) + $1))
    shift
    until "$@"; do
        [ "$(date +%s)" -le $deadline ] || return 1
        sleep 0.05
    done
}
