#!/bin/sh
# A new user's path: install the last commit with cargo, guard a folder outside the checkout, and be an agent with curl.
set -eu
. scripts/full/lib.sh

# Cargo takes whatever it once built from a git checkout to be up to date, whichever the commit. So this build has a
# folder of its own, which keeps only the dependencies from one run to the next.
build=$(target_folder)/install
cargo clean --quiet --release --workspace --target-dir "$build"
cargo install --locked --git "file://$PWD" --root "$scratch/installed" --target-dir "$build"
installed=$(cd "$scratch/installed/bin" && echo *)
[ "$installed" = 'pawl pawl-actuator pawl-composer pawl-gate pawl-membrane pawl-outbound pawl-plugins pawl-shield pawl-worker' ] ||
    fail "cargo installed other than the nine programs: $installed"
# Cargo has moved them out of its folder, where the `systemd` case takes them from.
cp "$scratch"/installed/bin/* "$build/release"
PATH=$scratch/installed/bin:$PATH

copy_checkout "$scratch/a project"
cd "$scratch/a project"
echo 'The tide is low.' >notes.txt
echo 'TIDE=The tide is secret.' >.env
expect 0 coder pawl init
start pawl up

# post BODY [CURL OPTION...]
post() {
    curl --disable --silent --show-error --max-time 60 --noproxy '*' --unix-socket "$PAWL_HOME/run/gate.sock" \
        http://localhost/action --data-binary "$@"
}

files() {
    post "{\"domain\":\"files\",\"op\":\"$1\",\"args\":$2}"
}

expect 0 '"content":"The tide is low.\n"' files read '{"path":"notes.txt"}'
expect 0 '"path":"notes.txt"' files search '{"pattern":"^.{0,5}The tide is"}'
! contains "$output" secret || fail "a search showed a hidden file: $output"
expect 0 '"replacements":1' files edit '{"path":"notes.txt","old":"low","new":"high"}'
expect 0 'The tide is high.' cat notes.txt
impossible='{"status":"IMPOSSIBLE"}'
expect 0 "$impossible" files read '{"path":".env"}'

# write_request BYTES: a request of exactly that size, which is lawful but for its size.
write_request() {
    start='{"domain":"files","op":"write","args":{"path":"big.txt","content":"' end='"}}'
    printf %s "$start"
    head -c $(($1 - ${#start} - ${#end})) /dev/zero | tr '\0' x
    printf %s "$end"
}

request_bytes_max=$((16 << 20))
write_request $((request_bytes_max + 1)) >"$scratch/request"
for header in 'Expect: 100-continue' 'Expect:' 'Transfer-Encoding: chunked'; do
    expect 0 "$impossible" post "@$scratch/request" --header "$header"
done
[ ! -e big.txt ] || fail "an oversized request was performed"
write_request $request_bytes_max >"$scratch/request"
expect 0 '"created":true' post "@$scratch/request"

stop_pawl
expect 0 'Verified 4 frames' pawl verify
