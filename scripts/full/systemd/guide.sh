#!/bin/sh
# The commands of the installed deployment guide work as they are written.
set -eu
. scripts/full/systemd/lib.sh

useradd --create-home admin
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin

# follow HEADING NUMBER runs that block of shell commands under the heading, as an administrator.
follow() {
    commands=$(awk -v heading="## $1" -v wanted="$2" '
        /^## / { is_under = $0 == heading }
        /^```/ { is_wanted = is_under && $0 == "```sh" && ++blocks == wanted; next }
        is_wanted' /usr/share/doc/pawl/docs/deploying.md)
    [ -n "$commands" ] || fail "the guide has no block $2 under '$1'"
    expect 0 '' as admin sh -ec "$commands"
}

segments() {
    find "$1" -name '*.log' | wc -l
}

survives follow 'Start, stop and crashes' 1

# Payloads of 60 KiB soon fill a segment of 16 MiB.
head -c 61440 /dev/zero | base64 --wrap 0 | jq --raw-input --compact-output \
    '[limit(100; repeat({domain: "pay", magnitude: 1, payload: .}))]' >"$scratch/batch"
for _ in 1 2 3 4; do
    expect 0 AUTHORIZED curl --silent --show-error --unix-socket /run/pawl/gate.sock http://pawl/actions \
        --header "Authorization: Bearer $(cat /etc/pawl/tokens/crowd1)" --data-binary "@$scratch/batch"
done
archive() {
    follow 'Archive logs' 1
    systemctl restart pawl-gate.service
}
survives archive
same 'the number of segments left' 1 "$(segments /var/log/pawl/frames)"
[ "$(segments /srv/archive)" -gt 0 ] || fail "nothing was archived"
auditor_verifies --archived
mv /srv/archive/* /var/log/pawl/frames

at_backup=$(units_left)
follow 'Back up and restore' 1
require_serving
# As on a new machine, which has no drop-ins.
systemctl stop pawl.target 'pawl-*'
rm -r /etc/systemd/system/pawl-*.d
systemctl daemon-reload
follow 'Back up and restore' 2
require_serving
same 'what is left after a restore and one read' $((at_backup - 1)) "$(units_left)"
expect 0 '' pawl doctor

# lose_and_repair FOLDER
lose_and_repair() {
    expect 1 running pawl repair
    systemctl stop pawl.target 'pawl-*'
    rm -r "$1"
    systemctl start pawl.target || :
    within 20 is_down || require_down
    expect 1 'pawl repair' pawl doctor
    expect 0 '' as admin sudo pawl repair --dry-run
    expect 0 '' as admin sudo pawl repair
    systemctl start pawl.target
}
for folder in /var/lib/pawl/ledger /var/log/pawl/frames; do
    survives lose_and_repair $folder
    auditor_verifies
    expect 0 '' pawl doctor
done
