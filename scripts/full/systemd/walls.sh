#!/bin/sh
# An agent works and an auditor verifies, and neither can reach anything else. Each stage has only its own key.
set -eu
. scripts/full/systemd/lib.sh

expect 0 '"AUTHORIZED"' as coder curl --silent --show-error --unix-socket /run/pawl/gate.sock http://pawl/action \
    --data '{"domain":"pay","magnitude":3}'
expect 1 IMPOSSIBLE as coder pawl call files read path=../.profile
client='"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}'
expect 0 files_read as coder sh -c '{ printf "%s\n" "$@"; sleep 1; } | pawl mcp' - \
    '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{'"$client"'}}' \
    '{"jsonrpc":"2.0","method":"notifications/initialized"}' '{"jsonrpc":"2.0","id":2,"method":"tools/list"}'

auditor_verifies
expect 0 notes.txt as auditor pawl log --agent coder
expect 0 'coder, term 1' as auditor pawl status
expect 0 outside_root as auditor pawl explain
expect 0 agent.clerk as steward cat /etc/pawl/law.toml
for user in coder auditor steward; do
    expect 1 root as $user pawl seal
    expect 1 root as $user pawl renew coder
    expect 1 root as $user pawl repair
done
for command in verify log status explain; do
    expect 1 '' as coder pawl $command
    ! contains "$output" notes.txt || fail "pawl $command showed the log to an agent: $output"
done

# openable USER PATH lists the files there that the user can open, to read or to write.
openable() {
    find "$2" -type f >"$scratch/files"
    [ -s "$scratch/files" ] || fail "there is nothing in $2 to try"
    # shellcheck disable=SC2016 # for that shell
    as "$1" sh -c 'while read -r file; do if (true <"$file") || (true >>"$file"); then echo "$file"; fi; done 2>/dev/null' \
        <"$scratch/files"
}

# closed USER PATH...
closed() {
    who=$1
    shift
    for path; do
        opened=$(openable "$who" "$path")
        same "what $who can open in $path" '' "$opened"
    done
}

# The check itself must notice a file that is open.
expect 0 /var/log/pawl/frames/ openable auditor /var/log/pawl
for who in coder shop auditor steward pawl-notify; do
    closed "$who" /etc/pawl/keys /etc/pawl/tokens /run/credentials
    closed "$who" /var/lib/pawl/law.sealed /var/lib/pawl/ledger /var/lib/pawl/retries
    [ "$who" = steward ] || closed "$who" /etc/pawl/law.toml /etc/pawl/operator.key
    [ "$who" = auditor ] || closed "$who" /var/log/pawl/frames /var/log/pawl/refusals
    changeable=
    [ "$who" != auditor ] || changeable=/var/lib/pawl/index
    same "what $who can change" "$changeable" "$(as "$who" find /etc/pawl /var/lib/pawl /var/log/pawl /run/pawl \
        -writable ! -path /run/pawl/gate.sock ! -path /run/pawl/operator.sock 2>/dev/null)"
done

# refused USER SOCKET
refused() {
    expect 2 'Permission denied' as "$1" timeout 10 pawl call --socket "$2"
}

sockets=$(find /run/pawl -type s ! -name gate.sock ! -name operator.sock)
same 'the number of internal sockets, with two workers' 8 "$(echo "$sockets" | wc -l)"
for socket in $sockets; do
    for who in coder shop auditor steward pawl-worker pawl-notify; do
        refused "$who" "$socket"
    done
done
for socket in /run/pawl/workers/*; do
    for stage in gate shield composer membrane; do
        refused pawl-$stage "$socket"
    done
done
for who in auditor steward shop pawl-notify; do
    refused "$who" /run/pawl/gate.sock
done

for stage in $stages; do
    pid=$(pid_of "pawl-$stage.service")
    same "the user of the $stage" "pawl-$stage" "$(ps -o user:32= -p "$pid")"
    same "the keys that the $stage can read" "$stage.key" "$(nsenter --mount --target "$pid" \
        setpriv --reuid "pawl-$stage" --regid pawl-stages --init-groups \
        find /etc/pawl /run /var/lib/pawl \( -name '*.key' -o -path '*/tokens/*' \) -readable -printf '%f\n' 2>/dev/null)"
done

for pair in shield:5 composer:5 membrane:5 gate:10 actuator:25; do
    expect 0 'Overall exposure' systemd-analyze security --threshold "${pair#*:}" "pawl-${pair%:*}.service"
    echo "$output" | sed -n 's/.*Overall exposure level for/Exposure of/p'
done
