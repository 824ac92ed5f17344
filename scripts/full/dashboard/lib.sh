# shellcheck shell=sh
# What the dashboard's test and its screenshot share: a throwaway home, Chromium, and Playwright to drive it.

. scripts/full/lib.sh
. scripts/tools.sh

# use_browser PROGRAMS puts those on PATH, and copies this folder's modules to $modules.
use_browser() {
    PATH=$1:$PATH
    apt_install "${CHROMIUM:-chromium}:chromium"
    CHROMIUM=$(command -v "${CHROMIUM:-chromium}")
    export CHROMIUM
    use_npm browser
    modules=$npm_folder/dashboard
    mkdir -p "$modules"
    cp scripts/full/dashboard/*.mjs "$modules"
}
