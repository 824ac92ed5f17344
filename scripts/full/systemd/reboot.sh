#!/bin/sh
# A reboot under load forfeits nothing, and the set comes back by itself with all spending and pauses.
# Usage: reboot.sh before|after
set -eu
. scripts/full/systemd/lib.sh

crowd_is_at_work() {
    [ -n "$(pawl log --agent crowd50 --since "$since" -n 1 --json)" ]
}

case $1 in
before)
    expect 0 Paused as steward pawl pause buyer
    echo "$(units_left) $(forfeits)" >/root/before-reboot
    since=$(date --utc +%FT%T.%6NZ)
    # This order keeps the agents at work until the gate has stopped.
    systemd-run --quiet --property Before=pawl-gate.service python3 /checkout/scripts/full/systemd/load.py 'sleep 600'
    within 30 crowd_is_at_work || fail "the load did not start"
    ;;
after)
    same 'what is left, and the number of forfeits' "$(cat /root/before-reboot)" "$(units_left) $(forfeits)"
    same 'the last events' 'stop start' "$(pawl log --type start,stop -n 2 --json | jq --raw-output .type | xargs)"
    expect 0 paused as steward pawl status buyer
    survives auditor_verifies
    expect 0 '"exit_code":0' pawl call --agent clerk stamp
    ;;
esac
