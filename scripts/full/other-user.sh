#!/bin/sh
# An agent that runs as another user is served at gate.sock by its uid, and can reach nothing else in the home.
# Usage: other-user.sh PROGRAMS, as root.
set -eu
. scripts/full/lib.sh

operator=61001 agent=61002 stranger=61003
copy_programs "$1" "$scratch/bin"
PATH=$scratch/bin:$PATH
export LC_ALL=C
cd "$scratch"

install -d -o $operator -g $operator "$PAWL_HOME"
install -d -o $operator -g $operator -m 700 workspace
echo 'by the gate alone' >workspace/note
cat >"$PAWL_HOME/law.toml" <<LAW
agent.by_user = { uid = $agent, workspace = "$scratch/workspace", capacity = 10, domains = ["files"] }
agent.by_token = { capacity = 10 }
domain.files = { kind = "files" }
LAW
chown $operator "$PAWL_HOME/law.toml"

# Privacy must not depend on the operator's umask.
umask 000
expect 0 by_user run_as $operator pawl seal
start exec_as $operator pawl up

expect 0 'by the gate alone' run_as $agent pawl call files read path=note
expect 1 'Permission denied' run_as $agent cat workspace/note
for user in $stranger $operator 0; do
    expect 1 '{"status":"IMPOSSIBLE"}' run_as "$user" pawl call files read path=note
done

for part in keys tokens ledger frames refusals; do
    [ -n "$(find "$PAWL_HOME/$part" -type f)" ] || fail "there is nothing in $part to try"
done
find "$PAWL_HOME" -type f >files
while read -r file; do
    expect 1 'Permission denied' run_as $agent cat "$file"
    expect 1 '' run_as $agent test -w "$file"
done <files
find "$PAWL_HOME" -type d >folders
while read -r folder; do
    expect 1 'Permission denied' run_as $agent touch "$folder/planted"
done <folders

[ -S "$PAWL_HOME/run/egress.sock" ] || fail "there is no egress.sock to try"
find "$PAWL_HOME" -type s ! -name gate.sock >sockets
while read -r socket; do
    expect 2 'Permission denied' run_as $agent pawl call --socket "$socket"
done <sockets

stop_pawl
expect 0 by_user run_as $operator pawl log --type frame
expect 0 'Verified 1 frame ' run_as $operator pawl verify
echo "The agent was served, and kept from $(wc -l <files) files and $(wc -l <sockets) sockets."
