#!/bin/sh
# The dashboard's page in headless Chromium, beside a real pipeline, and its metrics under promtool.
# Usage: dashboard.sh PROGRAMS
set -eu
. scripts/full/dashboard/lib.sh

# Installing Debian's package would start a Prometheus server, so it is only unpacked.
use_promtool() {
    folder=$(target_folder)/tools/prometheus
    PATH=$PATH:$folder/usr/bin
    ! has promtool || return 0
    as_root apt-get update -qq
    (cd "$scratch" && apt-get download -qq prometheus)
    mkdir -p "$folder"
    dpkg-deb --fsys-tarfile "$scratch"/prometheus_*.deb | tar -x -C "$folder" ./usr/bin/promtool
}

use_promtool
use_browser "$1"
timeout 900 node --test-reporter=spec "$modules/page.test.mjs"
