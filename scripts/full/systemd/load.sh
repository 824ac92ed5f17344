#!/bin/sh
# No orderly change fails a request of an agent that retries, repeats one, or forfeits anything.
set -eu
. scripts/full/systemd/lib.sh

inode=$(stat -c %i /run/pawl/gate.sock)
under_load "pawl renew $(seq -f crowd%g -s ' ' 50)" \
    "printf '\n[agent.newcomer]\ncapacity = 1\n' >>/etc/pawl/law.toml && pawl seal" \
    'pawl renew crowd1' 'systemctl restart pawl-gate.service'
same 'the inode of gate.sock' "$inode" "$(stat -c %i /run/pawl/gate.sock)"
expect 0 'crowd1, term 3' pawl status
contains "$output" 'newcomer, term 1' || fail "the new law is not in force: $output"

survives under_load "systemctl stop pawl.target 'pawl-*' && pawl verify --json | jq --exit-status .clean" \
    'systemctl start pawl.target' 'systemctl restart pawl.target'
auditor_verifies
