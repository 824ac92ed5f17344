# shellcheck shell=sh
# A throwaway deployment in $scratch, which is stopped and removed however the script ends. Source it after lib.sh.

scratch=
pawl_up=

clean_up() {
    trap '' HUP INT TERM PIPE
    if [ -n "$pawl_up" ]; then
        kill "$pawl_up" 2>/dev/null || :
        wait "$pawl_up" || :
    fi
    cd /
    [ -z "$scratch" ] || rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 141' PIPE
trap 'exit 143' TERM

scratch=$(mktemp -d "${TMPDIR:-/tmp}/pawl.XXXXXX")
scratch=$(cd "$scratch" && pwd -P)
export PAWL_HOME="$scratch/home"
unset PAWL_SOCKET PAWL_TOKEN

# start COMMAND... runs `pawl up` until it is ready. A wrapper around it must keep the process id.
start() {
    : >"$scratch/up.log"
    "$@" >>"$scratch/up.log" 2>&1 &
    pawl_up=$!
    tenths=0
    until grep -q '^pawl: ready' "$scratch/up.log"; do
        tenths=$((tenths + 1))
        if [ $tenths -gt 600 ] || ! kill -0 $pawl_up 2>/dev/null; then
            fail "\`pawl up\` did not start: $(cat "$scratch/up.log")"
        fi
        sleep 0.1
    done
}

stop_pawl() {
    kill "$pawl_up"
    wait "$pawl_up" || fail "\`pawl up\` did not stop in order: $(cat "$scratch/up.log")"
    pawl_up=
}

# expect STATUS TEXT COMMAND... requires that exit status, and that text in the output, which it leaves in $output.
expect() {
    wanted_status=$1 wanted_text=$2 status=0
    shift 2
    output=$("$@" 2>&1) || status=$?
    if [ $status != "$wanted_status" ] || ! contains "$output" "$wanted_text"; then
        fail "expected status $wanted_status and '$wanted_text' from: $*
It gave status $status and: $output"
    fi
}
