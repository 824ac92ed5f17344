#!/bin/sh
# Makes docs/dashboard.png again, from a real pipeline. It installs Chromium and a font if they are missing.
set -eu
cd "$(dirname "$0")/.."
. scripts/full/dashboard/lib.sh

cargo build --workspace --bins --locked
use_browser "$(target_folder)/debug"
fc-list Inter | grep -q . || apt_install /usr/share/fonts/opentype/inter:fonts-inter
node "$modules/screenshot.mjs" docs/dashboard.png
