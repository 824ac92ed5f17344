#!/bin/sh
# An operator who is not root approves, pauses and revokes, and nobody else can. The notifier tells of each question once.
# The law keeps its notifier, so that the later parts reboot, upgrade and remove a set that has one.
set -eu
. scripts/full/systemd/lib.sh

usermod --append --groups pawl-auditors steward
useradd --create-home --groups pawl-operators,pawl-auditors deputy
install -d -o steward -g steward /srv/desk

python3 /checkout/scripts/full/systemd/chat.py 8071 >"$scratch/posts" 2>"$scratch/chat.log" &
chat=$!
expect 0 501 curl --silent --retry 30 --retry-connrefused --retry-delay 1 http://127.0.0.1:8071/
echo 'url = "http://127.0.0.1:8071/hook"' | install -g pawl-notify -m 640 /dev/stdin /etc/pawl-chat.curlrc
documented=$(grep '^notify = ' /usr/share/doc/pawl/docs/approvals.md)

cp /etc/pawl/law.toml "$scratch/law.toml"
# write_law TEXT adds an agent to the other parts' law, and then that text.
write_law() {
    cat "$scratch/law.toml" - >/etc/pawl/law.toml <<LAW

[agent.buyer]
workspace = "/srv/desk"
capacity = 100_000
unattended = 5000
domains = ["files", "pay", "wire"]

[domain.wire]
kind = "frame"
approval_above = 100

[approval]
$1
LAW
}

has_no_notifier() {
    [ "$(systemctl is-active pawl-notify.service)" = inactive ] && ! pgrep --euid pawl-notify >/dev/null
}

# Trying a law: root can try a draft, and an operator or an auditor the sealed law.
write_law "$documented"
sealed=$(cksum /var/lib/pawl/law.sealed)
expect 0 '; granted files, pay, wire' pawl seal --dry-run
expect 1 'a renewal changes only its accounts' pawl renew --dry-run coder
expect 0 'Nothing was sealed' pawl renew --dry-run --seal coder
expect 0 'It would wait for' pawl explain --draft --agent buyer wire magnitude=101
for who in coder auditor steward; do
    expect 1 root as $who pawl seal --dry-run
    expect 1 root as $who pawl renew --dry-run coder
done
for who in auditor steward; do
    expect 1 root as $who pawl explain --draft --agent buyer wire magnitude=101
done
expect 1 'Permission denied' as coder pawl explain --agent buyer wire magnitude=101
same 'the sealed law after a dry run' "$sealed" "$(cksum /var/lib/pawl/law.sealed)"
[ ! -e /etc/pawl/tokens/buyer ] || fail "a dry run minted a token"
has_no_notifier || fail "the notifier runs under a law that has none"

expect 0 restarted pawl seal
for who in root auditor steward; do
    expect 0 'It would wait for' as $who pawl explain --agent buyer wire magnitude=101
    expect 0 AUTHORIZED as $who pawl explain --agent coder files read path=notes.txt
    expect 0 IMPOSSIBLE as $who pawl explain --agent spent pay magnitude=1
done
expect 1 'Permission denied' as coder pawl explain --agent coder pay magnitude=1

# send DOMAIN MAGNITUDE starts a call by the agent, and `hears STATUS` waits for its end.
send() {
    pawl call --agent buyer "$1" "magnitude=$2" >"$scratch/reply" 2>&1 &
    caller=$!
}

hears() {
    wait $caller || :
    contains "$(cat "$scratch/reply")" "$1" || fail "the agent should hear $1, and heard: $(cat "$scratch/reply")"
}

is_held() {
    sleep 1
    same 'the reply to a request that is held' '' "$(cat "$scratch/reply")"
}

# Sets $question to the one that waits, and fails unless it is a new one.
finds_question() {
    found=$(as steward pawl approve --json 2>/dev/null | jq --raw-output .question)
    [ -n "$found" ] && [ "$found" != "${question:-}" ] && question=$found
}

awaits_question() {
    within 30 finds_question || fail "no new question waits: $(as steward pawl approve 2>&1)"
}

asked() {
    pawl log --type question --json | jq --raw-output .question
}

told() {
    jq --raw-output .body.question "$scratch/posts"
}

all_are_told() {
    [ "$(asked)" = "$(told)" ]
}

ask() {
    send wire 101
    awaits_question
    require_told
}

require_told() {
    within 20 all_are_told || same 'the questions that the chat was told of' "$(asked)" "$(told)"
}

last_ruling() {
    as auditor pawl log --type ruling -n 1 --json | jq --raw-output '"\(.act) \(.agent) by \(.operator)"'
}

# rules USER NAME gives every kind of ruling as that user, whom the log must call NAME.
rules() {
    ask
    expect 0 "$question  buyer  wire  costs 101" as "$1" pawl approve
    expect 0 Approved as "$1" pawl approve "$question" --yes
    hears AUTHORIZED
    same 'the approval of the frame' "$question $2" \
        "$(pawl log --type frame -n 1 --json | jq --raw-output '.approval | "\(.question) \(.operator)"')"

    ask
    expect 0 Denied as "$1" pawl approve "$question" --deny
    hears IMPOSSIBLE
    same 'the last ruling' "deny buyer by $2" "$(last_ruling)"

    expect 0 Paused as "$1" pawl pause buyer
    send pay 1
    is_held
    expect 0 Resumed as "$1" pawl resume buyer
    hears AUTHORIZED

    send pay 5000
    is_held
    expect 0 'Checked in' as "$1" pawl check-in buyer
    hears AUTHORIZED
    same 'the last ruling' "check_in buyer by $2" "$(last_ruling)"

    expect 0 Revoked as "$1" pawl revoke buyer
    expect 1 IMPOSSIBLE pawl call --agent buyer pay magnitude=1
    expect 0 true sh -c 'pawl status --json buyer | jq ".agents[0].revoked"'
    expect 1 --reinstate pawl renew buyer
    expect 0 restarted pawl renew --reinstate buyer
    expect 0 AUTHORIZED pawl call --agent buyer pay magnitude=1
}

rules steward operator
same 'who posts what, and where' 'pawl-notify application/json /hook' \
    "$(jq --raw-output '"\(.user) \(.type) \(.path)"' "$scratch/posts" | sort -u)"
expect 0 "buyer waits for an approval in wire, at a cost of 101: pawl approve $question" jq .body.text "$scratch/posts"

# Prints what its user can use, of the operators' socket and their key.
cat >"$scratch/reach.py" <<'PYTHON'
import contextlib, socket
with contextlib.suppress(PermissionError, FileNotFoundError):
    socket.socket(socket.AF_UNIX).connect("/run/pawl/operator.sock")
    print("socket")
with contextlib.suppress(PermissionError, FileNotFoundError):
    open("/etc/pawl/operator.key").read()
    print("key")
print("end")
PYTHON
reach=$(cat "$scratch/reach.py")
same 'what an operator reaches' 'socket key end' "$(as steward python3 -c "$reach" | xargs)"
for who in coder shop auditor pawl-worker pawl-notify pawl-outbound $(for stage in $stages; do echo "pawl-$stage"; done); do
    same "what $who reaches" end "$(as "$who" python3 -c "$reach" | xargs)"
done
for who in coder auditor; do
    expect 1 pawl-operators as $who pawl approve
    expect 1 pawl-operators as $who pawl pause buyer
done
# This worker's user is an operator, so only its unit keeps it out.
expect 0 AUTHORIZED pawl call --agent buyer files list
same "what an operator's worker reaches" end "$(nsenter --mount --target "$(pid_of "pawl-worker@$(id -u steward).service")" \
    setpriv --reuid steward --regid steward --init-groups python3 -c "$reach" | xargs)"

# A pause outlasts a restart, a crash and a stop.
crash() {
    kill -KILL "$(pid_of "pawl-$1.service")"
}
stop_and_start() {
    systemctl stop pawl.target 'pawl-*'
    require_down
    systemctl start pawl.target
}
has_new_gate() {
    [ "$(pid_of pawl-gate.service)" != "$gate" ] && systemctl is-active --quiet pawl-gate.service
}
restarted_by() {
    gate=$(pid_of pawl-gate.service)
    "$@"
    within 20 has_new_gate || fail "the set did not come back after $*"
}
for restart in 'systemctl restart pawl-gate.service' 'crash actuator' stop_and_start; do
    expect 0 Paused as steward pawl pause buyer
    # shellcheck disable=SC2086 # a command and its arguments
    restarted_by $restart
    require_serving
    expect 0 paused as auditor pawl status buyer
    send pay 1
    is_held
    expect 0 Resumed as steward pawl resume buyer
    hears AUTHORIZED
done

# The agent sends again what a crash cut off, and the chat hears of the new question alone.
for stage in gate actuator; do
    ask
    restarted_by crash $stage
    awaits_question
    require_told
    expect 0 Approved as steward pawl approve "$question" --yes
    hears AUTHORIZED
done

# A question that comes while the notifier is down is told once it is back.
crash notify
ask
expect 0 Denied as steward pawl approve "$question" --deny
hears IMPOSSIBLE

# Under a new law, a personal key counts and the home's no longer does.
ask
own_key=$(as deputy pawl operator deputy)
same 'the mode of a personal key' 600 "$(stat -c %a /home/deputy/.config/pawl/operator.key)"
write_law "$documented
$own_key"
expect 0 restarted pawl seal
awaits_question
require_told
expect 1 'pawl operator' as steward pawl approve "$question" --yes
expect 1 'pawl operator' as steward pawl pause buyer
expect 0 Denied as deputy pawl approve "$question" --deny
hears IMPOSSIBLE
rules deputy deputy
auditor_verifies
expect 0 'as they were installed' pawl doctor
! contains "$output" warning || fail "the doctor warns: $output"

# The program has the variables of notify.env, and from within the unit it reaches the logs but no key, socket or home.
echo CHAT=http://127.0.0.1:8071/from-the-environment | install -m 600 /dev/stdin /etc/pawl/notify.env
install -D -m 644 "$scratch/reach.py" /opt/chat/reach.py
install /dev/stdin /opt/chat/tell <<'SCRIPT'
#!/bin/sh
seen=$(python3 /opt/chat/reach.py; ls -A /home /run/pawl /var/lib/pawl 2>/dev/null | grep -v :; pwd; ls /var/log/pawl/frames | tail -n 1)
jq --arg seen "$(echo $seen)" '. + {seen: $seen}' | curl --silent --show-error --fail --json @- "$CHAT"
SCRIPT
write_law 'notify = ["/opt/chat/tell"]'
expect 0 restarted pawl seal
ask
same 'what the program posts' "/from-the-environment end / $(basename "$(find /var/log/pawl/frames -name '*.log' | sort | tail -n 1)")" \
    "$(tail -n 1 "$scratch/posts" | jq --raw-output '"\(.path) \(.body.seen)"')"
expect 0 Denied as steward pawl approve "$question" --deny
hears IMPOSSIBLE
expect 0 'as they were installed' pawl doctor
expect 0 'Overall exposure' systemd-analyze security --threshold 25 pawl-notify.service
echo "$output" | sed -n 's/.*Overall exposure level for/The exposure of/p'

# The notifier stops when the law drops it, and stays stopped.
write_law ''
expect 0 restarted pawl seal
within 10 has_no_notifier || fail "the notifier outlived its law"
restarted_by crash gate
posts=$(told)
send wire 101
awaits_question
is_held
has_no_notifier || fail "a crash brought the notifier back"
expect 0 Denied as steward pawl approve "$question" --deny
hears IMPOSSIBLE
expect 0 'as they were installed' pawl doctor

# When it comes back, it tells of nothing that has ended.
write_law "$documented"
expect 0 restarted pawl seal
require_serving
sleep 1
same 'the questions that the chat was told of' "$posts" "$(told)"
kill $chat
