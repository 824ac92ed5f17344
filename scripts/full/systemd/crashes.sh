#!/bin/sh
# A crash of any process brings the whole set back within two seconds, and a fault of law or state keeps it down.
set -eu
. scripts/full/systemd/lib.sh

restart_ms_max=2000

now_ms() {
    date +%s%3N
}

# Whether the gate gives a verdict. This one is a refusal, which costs nothing and goes through all five stages' links.
answers() {
    contains "$(curl --silent --max-time 20 --unix-socket /run/pawl/gate.sock http://pawl/action --data '{}')" IMPOSSIBLE
}

has_ended() {
    ! kill -0 "$1" 2>/dev/null
}

crash() {
    old_pids=$(stage_pids) old_gate=$(pid_of pawl-gate.service) victim=$(pid_of "$1")
    [ "$victim" != 0 ] || fail "$1 does not run"
    killed_at=$(now_ms)
    kill -KILL "$victim"
    within 20 has_ended "$old_gate" || fail "the gate outlived $1"
    within 20 answers || fail "the set did not come back after $1 was killed"
    took=$(($(now_ms) - killed_at))
    echo "Back $took ms after $1 was killed."
    [ $took -le $restart_ms_max ] || fail "that is more than $restart_ms_max ms"
    for stage in $stages; do
        ! echo "$old_pids" | grep -qx "$(pid_of "pawl-$stage.service")" || fail "the $stage outlived $1"
    done
}

inode=$(stat -c %i /run/pawl/gate.sock)
for unit in $stages "worker@$(id -u coder)"; do
    survives crash "pawl-$unit.service"
done
same 'the inode of gate.sock' "$inode" "$(stat -c %i /run/pawl/gate.sock)"
auditor_verifies

# stays_down STAGE FILE MESSAGE empties the file, which that stage cannot do without, and then puts it back.
stays_down() {
    cp "$2" "$scratch/whole"
    : >"$2"
    cursor=$(journalctl --lines 0 --show-cursor | sed -n 's/^-- cursor: //p')
    kill -KILL "$(pid_of pawl-gate.service)"
    within 20 is_down || require_down
    # Five times the units' delay before a restart.
    sleep 1
    expect 7 '' curl --silent --unix-socket /run/pawl/gate.sock http://pawl/health
    require_down
    same "the status of the $1" 78 "$(systemctl show --value --property ExecMainStatus "pawl-$1.service")"
    expect 0 "$3" journalctl --after-cursor "$cursor" --unit "pawl-$1.service"
    cat "$scratch/whole" >"$2"
    systemctl start pawl.target
    within 20 answers || fail "the set did not start once $2 was back"
}

survives stays_down actuator /var/lib/pawl/law.sealed law.sealed
survives stays_down gate /etc/pawl/keys/gate.key gate.key
