#!/bin/sh
# The system calls of the real stages show that nothing happens before its record is on disk.
# Usage: sync-order.sh PROGRAMS, as root, since the stages are not dumpable.
set -eu
. scripts/full/lib.sh
PATH=$1:$PATH

mkdir "$PAWL_HOME" "$scratch/workspace"
cat >"$PAWL_HOME/law.toml" <<LAW
agent.me = { uid = 0, workspace = "$scratch/workspace", capacity = 100, domains = ["files", "pay"] }
domain.files = { kind = "files", write = true }
domain.pay = { kind = "frame" }
LAW
expect 0 me pawl seal

# Each sync is held up, so that whatever does not wait for it overtakes it.
start strace --daemonize --follow-forks --decode-fds=path --string-limit=256 --output="$scratch/trace" \
    --inject=fdatasync:delay_enter=50ms pawl up
for number in 1 2 3; do
    expect 0 '"created":true' pawl call files write path=effect-$number content=x
    expect 0 AUTHORIZED pawl call pay magnitude=$number
done
stop_pawl

check() {
    awk -f scripts/full/sync-order.awk "$@"
}

expect 0 '6 frames, 3 file effects and 6 replies came in order' check "$scratch/trace"
echo "$output"

check_without_syncs_of() {
    grep -v "fdatasync([0-9]*<$PAWL_HOME/$1/" "$scratch/trace" | check -
}

# The check itself must notice a missing sync.
expect 1 'a frame came before the ledger was synced' check_without_syncs_of ledger
expect 1 'a file effect came before the frame log was synced' check_without_syncs_of frames
contains "$output" 'a reply came before the frame log was synced' || fail "an early reply went unnoticed: $output"
