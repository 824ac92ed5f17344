#!/bin/sh
# The tests that need outside programs, which it installs, or root, which it gets by sudo.
# Usage: test-full.sh [TEST...], where a test is one of the cases in `run`.
set -eu
cd "$(dirname "$0")/.."
. scripts/lib.sh
. scripts/tools.sh

[ $# -gt 0 ] || set -- install sync-order other-user remote root-only ordinary-user every-byte old-kernel verifier fuzz \
    mcp-clients mcp-conformance servers sdks plugins projects codex dashboard systemd

# This builds the nine programs too, in the folder above the tests' own.
built=$(cargo test --workspace --locked --test pipeline --no-run --message-format json-render-diagnostics)
pipeline_tests=$(printf '%s\n' "$built" | sed -n 's/.*"executable":"\([^"]*\/pipeline-[^"/]*\)".*/\1/p')
programs=${pipeline_tests%/deps/*}

# The system's Node and Python, which any user and any jail can run.
system_toolchains() {
    apt_install /usr/bin/npm:npm /usr/bin/python3:python3 &&
        { /usr/bin/python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv:python3-venv; }
}

# It packages the release build of `install` if that has just passed, and else the programs that the other tests use.
test_package() {
    apt_install debootstrap:debootstrap systemd-nspawn:systemd-container pgrep:procps dpkg-shlibdeps:dpkg-dev xz:xz-utils ||
        return
    folder=$(target_folder)/debian-test cache=$(target_folder)/tools/box
    mkdir -p "$folder" "$cache"
    for revision in 1 2; do
        PROGRAMS=${release_programs:-$programs} REVISION=$revision \
            scripts/deb.sh --fast --output "$folder/$revision.deb" || return
    done
    scripts/full/systemd/build-relay.sh "$programs" "$folder/relay.wasm" || return
    as_root scripts/full/systemd.sh "$folder/1.deb" "$folder/2.deb" "$cache" "$folder/relay.wasm"
}

run() {
    script=scripts/full/$1.sh
    case $1 in
    install) apt_install curl:curl && "$script" ;;
    sync-order) apt_install strace:strace && as_root "$script" "$programs" ;;
    other-user) apt_install setpriv:util-linux && as_root "$script" "$programs" ;;
    remote) apt_install curl:curl ip:iproute2 openssl:openssl faketime:faketime && as_root "$script" "$programs" ;;
    root-only) apt_install strace:strace ip:iproute2 && as_root "$script" "$pipeline_tests" ;;
    ordinary-user) apt_install setpriv:util-linux && as_root "$script" "$programs" "$pipeline_tests" ;;
    projects)
        system_toolchains && apt_install setpriv:util-linux /usr/bin/go:golang-go &&
            as_root "$script" "$programs" "$(rustc --print sysroot)" "$(command -v rustup || :)"
        ;;
    codex) system_toolchains && apt_install ip:iproute2 && use_npm codex && as_root "$script" "$programs" "$npm_folder" ;;
    # It syncs some ten thousand times, so it works in memory.
    every-byte) TMPDIR=/dev/shm "$pipeline_tests" --ignored --nocapture every_flipped_byte ;;
    old-kernel)
        apt_install qemu-system-x86_64:qemu-system-x86 busybox:busybox setpriv:util-linux &&
            "$script" "$programs" "$pipeline_tests"
        ;;
    mcp-clients) "$script" "$programs" ;;
    mcp-conformance) apt_install pgrep:procps && "$script" "$programs" ;;
    servers) system_toolchains && apt_install curl:curl && "$script" "$programs" ;;
    dashboard) "$script" "$programs" ;;
    systemd) test_package ;;
    sdks) system_toolchains && apt_install curl:curl openssl:openssl && "$script" "$programs" ;;
    plugins) apt_install openssl:openssl && "$script" "${release_programs:-$programs}" ;;
    verifier) scripts/verifier.sh test ;;
    fuzz) apt_install c++:g++ && scripts/fuzz.sh 5 ;;
    *) fail "there is no test named $1" ;;
    esac
}

passed=0 failed=0 release_programs=''
for test; do
    printf '\n=== %s\n' "$test"
    if (run "$test"); then
        passed=$((passed + 1)) verdict=ok
        [ "$test" != install ] || release_programs=$(target_folder)/install/release
    else
        failed=$((failed + 1)) verdict=FAILED
    fi
    printf '=== %s: %s\n' "$test" $verdict
done
printf '\n%s passed, %s failed\n' $passed $failed
[ $failed = 0 ]
