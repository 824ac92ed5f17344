#!/bin/sh
# Plants one bug at a time in a copy of the checkout. The simulator must catch each.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh

CARGO_TARGET_DIR=$(target_folder)/planted
copy=$CARGO_TARGET_DIR/source
export CARGO_TARGET_DIR PAWL_SEEDS=0..5000 RUST_BACKTRACE=0
rm -rf "$copy"
mkdir -p "$copy"
git ls-files -z | xargs -0 cp --parents -t "$copy"

# plant NAME FILE SED-SCRIPT
plant() {
    sed "$3" "$2" >"$copy/$2"
    if cmp -s "$2" "$copy/$2"; then fail "$1: the line that it changes is no longer in $2"; fi
    said=$(cd "$copy" && cargo test --quiet --locked -p pawl --test simulator no_crash 2>&1) && fail "$1: not caught"
    contains "$said" 'runs it alone' || fail "$1: $said"
    printf 'caught %s\n    %s: %s\n' "$1" "$(printf '%s' "$said" | grep -o 'seed [0-9]*')" \
        "$(printf '%s\n' "$said" | sed -n '/panicked at/{n;p;q;}' | cut -c1-100)"
    cp "$2" "$copy/$2"
}

plant "the shield skips its sync" shield/src/machine.rs \
    's/ledger.append(now_us, debits).and_then(|()| ledger.sync())/ledger.append(now_us, debits)/'
plant "the actuator skips its sync" actuator/src/machine.rs \
    's/self.write_records(now_us)?.sync()?;/self.write_records(now_us)?;/'
plant "the actuator replies early, before the effect" actuator/src/machine.rs \
    's/^        if job.action.is_record_only {/        if true {/'
plant "the shield offers before an earlier offer has closed the domain" shield/src/core.rs \
    's/lane.would_close > 0 || //'
plant "the ledger's snapshot forgets what is in flight" shield/src/books.rs \
    's/self.recent.iter().for_each/self.recent.iter().take(0).for_each/'
plant "the gate lets two requests with one key race" gate/src/core.rs \
    's/Some((_, Some(behind))) => behind.push_back(number)/Some((_, Some(_))) => self.look_up(number, out)/'
plant "a start relies on batches that were never synced" stage/src/journal/recovery.rs \
    's/reader.sync().and_then(|()| disk.sync_folder(&folder))/disk.sync_folder(\&folder)/'
