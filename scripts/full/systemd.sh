#!/bin/sh
# The package and its units, under a real systemd. The parts in systemd/ run in order, as root in one container.
# Usage: systemd.sh PACKAGE NEXT_PACKAGE CACHE PLUGIN, as root. The second package is a later revision of the first, and
# the plugin is from systemd/build-relay.sh.
set -eu
. scripts/full/lib.sh
. scripts/full/box.sh

part() {
    printf -- '--- %s, at %s s\n' "$*" $(($(date +%s) - began))
    script=scripts/full/systemd/$1.sh
    shift
    in_box env --chdir /checkout "$script" "$@" || {
        in_box journalctl --no-pager --lines 60 --unit 'pawl*' >&2
        fail "$script failed; the end of the journal is above"
    }
}

began=$(date +%s)
box_create "$3" apparmor curl git iproute2 jq make man-db procps python3 sudo
copy_checkout "$box/checkout"
cp "$1" "$box/root/pawl.deb"
cp "$2" "$box/root/next.deb"
cp "$4" "$box/root/relay.wasm"
box_boot

for name in first-install walls workspaces crashes load doctor others mishaps outward plugins guide remote oversight; do
    part $name
done
part reboot before
box_power_off
box_boot
part reboot after
part package
part make-install
box_power_off
echo "All parts passed in $(($(date +%s) - began)) s."
