#!/bin/sh
# The commands of docs/writing-plugins.md work as they are written, in both languages, and so do those of the examples.
# The official Python client calls each plugin over MCP. A stand-in on loopback answers for GitHub.
# Usage: plugins.sh PROGRAMS
set -eu
. scripts/full/lib.sh
. scripts/tools.sh

service=
trap '[ -z "$service" ] || kill "$service" || :; clean_up' EXIT

use_pip mcp
builds=$(target_folder)/plugins
mkdir -p "$builds"
use_wasm_rust
unset CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR
programs=$1 PATH=$1:$PATH
checkout=$scratch/checkout
copy_checkout "$checkout"

# The publisher's key must not land in the real home.
pawl() {
    env XDG_CONFIG_HOME="$scratch" pawl "$@" || return
    # A new project would take the latest crates. The example's are pinned, and include all that it needs.
    [ "$*" != 'plugin new words --language rust' ] || cp "$checkout/examples/csv/Cargo.lock" words
}

# block HEADING LANGUAGE NUMBER prints that block of $page, with the reader's key and home filled in.
block() {
    awk -v heading="## $1" -v fence="\`\`\`$2" -v wanted="$3" '
        /^## / { is_under = $0 == heading }
        /^```/ { is_wanted = is_under && $0 == fence && ++blocks == wanted; next }
        is_wanted' "$page" | sed "s|KEY|${key-}|; s|~/|$reader/|; s|/home/me/|$reader/|" | grep . ||
        fail "$page has no $2 block $3 under '$1'"
}

# follow HEADING NUMBER TEXT runs that block in a shell of its own, and requires the text in its output.
follow() {
    commands=$(block "$1" sh "$2")
    # A subshell that is tested would ignore `set -e`.
    set +e
    output=$(set -e && eval "$commands" 2>&1)
    status=$?
    set -e
    if [ $status != 0 ] || ! contains "$output" "$3"; then
        fail "expected '$3' from: $commands
It gave status $status and: $output"
    fi
}

# build HEADING NUMBER follows a block that ends in `sign`, and sets $key.
build() {
    follow "$1" "$2" 'pawl plugin trust '
    key=${output##*pawl plugin trust } && key=${key%% *}
}

# client CHECK...
client() {
    timeout 120 "$pip_folder/bin/python" "$checkout/scripts/full/plugins_client.py" "$scratch/mcp.json" "$@"
}

# Every project below shares one folder of compiled crates, which outlives the test.
mkdir "$scratch/.cargo"
echo "build.build-dir = '$builds'" >"$scratch/.cargo/config.toml"

page=$checkout/docs/writing-plugins.md
for language in Rust Python; do
    reader=$scratch/$language
    PAWL_HOME=$reader/plugin-trial
    mkdir "$reader"
    cd "$reader"
    case $language in
    Rust) build 'Build it in Rust' 2 ;;
    Python) build 'Build it in Python' 1 ;;
    esac
    cd words
    follow 'Install it' 1 'Sealed law 1'
    start "$programs/pawl" up
    follow 'Call it' 1 '"words":4'
    block 'Call it' json 1 >"$scratch/mcp.json"
    client words words

    # The old version serves until the new one is sealed. Once is enough, and Rust is the quicker to compile.
    if [ $language = Rust ]; then
        sed -i 's/"words": text/"tokens": text/' src/lib.rs
        sed -i 's/^version = .*/version = "0.2.0"/' plugin.toml
        eval "$(block 'Build it in Rust' sh 2 | sed '/^pawl plugin new/d; /^cd /d; s/^cargo/& --quiet/')" >/dev/null
        client words words
        follow 'Change it' 1 'Sealed law 2'
        client words tokens
    fi
    stop_pawl
    expect 0 Verified pawl verify
    echo "The guide works in $language."
done

page=$checkout/examples/README.md
PAWL_HOME=$scratch/home
mkdir "$PAWL_HOME"
echo '# Nothing is granted yet.' >"$PAWL_HOME/law.toml"
token=ghp_only_the_vault_has_this
for example in 'CSV summaries:csv' 'GitHub summaries:github'; do
    cd "$checkout"
    build "${example%:*}" 1
    cd "examples/${example#*:}"
    follow "${example%:*}" 2 "${example#*:}" <<TOKEN
$token
TOKEN
done

expect 0 '' openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=stand-in \
    -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=DNS:api.github.com \
    -keyout "$scratch/key.pem" -out "$scratch/ca.crt"
mkfifo "$scratch/port"
"$pip_folder/bin/python" "$checkout/scripts/full/plugins_github.py" "$scratch" $token >"$scratch/port" &
service=$!
read -r port <"$scratch/port"

mkdir -p "$scratch/workspace/data" "$scratch/workspace/reports"
printf 'region,price\nnorth,0.10\nsouth,5\nnorth,0.20\n' >"$scratch/workspace/data/orders.csv"
{
    echo "agent.analyst = { uid = $(id -u), workspace = '$scratch/workspace', capacity = 100, domains = ['csv', 'github'] }"
    block 'CSV summaries' toml 1
    block 'GitHub summaries' toml 1 | sed "s/^\(host = .*\)\"/\1:$port\"/"
    printf 'address = "127.0.0.1"\nca = "%s"\n' "$scratch/ca.crt"
} >"$PAWL_HOME/law.toml"
expect 0 'Sealed law 1' pawl seal
start "$programs/pawl" up
follow 'CSV summaries' 3 '["north","2","0.30"]'
follow 'GitHub summaries' 3 '"release":"v1.0"'
echo '{ "mcpServers": { "pawl": { "command": "pawl", "args": ["mcp"] } } }' >"$scratch/mcp.json"
client csv "$scratch/workspace"
client github
stop_pawl
expect 0 Verified pawl verify
echo 'Both examples work.'
