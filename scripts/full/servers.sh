#!/bin/sh
# The reference git, memory and everything servers work unchanged behind `mcp` domains, the last over Streamable HTTP
# too. The git domain is that of docs/servers.md.
# Usage: servers.sh PROGRAMS
set -eu
. scripts/full/lib.sh
. scripts/tools.sh

long_call='' remote=''
trap '[ -z "$long_call" ] || kill "$long_call" || :; [ -z "$remote" ] || kill "$remote" || :; clean_up' EXIT

use_npm servers
node_root=$(node -p 'path.resolve(process.execPath, "../..")')
# The system's Python, which a jail has.
PATH=/usr/bin:$PATH
use_pip servers
PATH=$1:$PATH
workspace=$scratch/workspace slow=trigger-long-running-operation
mkdir -p "$PAWL_HOME"

git init --quiet "$workspace"
for nth in $(seq 12); do
    git -C "$workspace" -c user.name=Me -c user.email=me@example.test \
        commit --quiet --no-gpg-sign --allow-empty --message "Tide $nth."
done
echo 'The tide is low.' >"$workspace/notes.txt"

# The server would listen on every interface, so it is held to loopback. It keeps its first port.
cat >"$scratch/loopback.cjs" <<'JS'
const { Server } = require("node:net"), { listen } = Server.prototype;
Server.prototype.listen = function (port) {
    return listen.call(this, Number(port), "127.0.0.1", () => console.log(`port ${this.address().port}`));
};
JS
start_remote() {
    : >"$scratch/remote.log"
    env -i PORT="${port-0}" "$node_root/bin/node" --require "$scratch/loopback.cjs" \
        "$npm_folder/node_modules/.bin/mcp-server-everything" streamableHttp >>"$scratch/remote.log" 2>&1 &
    remote=$!
    within 60 grep -q '^port ' "$scratch/remote.log" || fail "the remote server did not start: $(cat "$scratch/remote.log")"
    port=$(sed -n 's/^port //p' "$scratch/remote.log")
}
start_remote

# npm_domain DOMAIN SERVER
npm_domain() {
    cat <<LAW
[domain.$1]
kind = "mcp"
argv = ["$npm_folder/node_modules/.bin/mcp-server-$2"]
read = ["$npm_folder", "$node_root"]
LAW
}

{
    echo "agent.coder = { workspace = '$workspace', capacity = 1000, domains = ['git', 'memory', 'everything', 'hasty', 'remote'] }"
    echo "agent.waiter = { workspace = '$workspace', capacity = 1, domains = ['everything'] }"
    sed -n '/^\[domain\.git\]/,/^```/p' docs/servers.md | sed -e '/^```/d' -e "s|~/servers/git|$pip_folder|"
    cat <<LAW
$(npm_domain memory memory)
write = true
env.MEMORY_FILE_PATH = "{{agent_workspace}}/memory.jsonl"
tools = { create_entities = {}, read_graph = { read_only = true } }
$(npm_domain everything everything)
timeout = 60
tools = { echo = {}, get-structured-content = {}, get-tiny-image = {}, $slow = {} }
$(npm_domain hasty everything)
timeout = 6
tools = { echo = {}, $slow = {} }
[domain.remote]
kind = "mcp"
url = "http://127.0.0.1:$port/mcp"
timeout = 6
tools = { echo = {}, get-structured-content = {}, get-tiny-image = {}, $slow = {} }
LAW
} >"$PAWL_HOME/law.toml"
expect 0 'Sealed law 1' pawl seal
start pawl up

call() {
    pawl call --agent coder "$@"
}

# post ACTION asks the gate itself, since `pawl call` sends nothing that misses the schema.
post() {
    curl --silent --show-error --unix-socket "$PAWL_HOME/run/gate.sock" \
        --header "Authorization: Bearer $(cat "$PAWL_HOME/tokens/coder")" --data "$1" http://localhost/action
}

# through_mcp TOOL ARGUMENTS prints what `pawl mcp` answers to one call.
through_mcp() {
    pawl mcp --agent coder <<JSON
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"$1","arguments":$2}}
JSON
}

# commits COUNT [ARGUMENT...]
commits() {
    count=$1
    shift
    expect 0 'Tide 12.' call git git_log repo_path=. "$@"
    [ "$(printf '%s\n' "$output" | grep -o 'Tide [0-9]*\.' | wc -l)" = "$count" ] || fail "not $count commits: $output"
}

# A server takes one call at a time, so this one is another agent's.
pawl call --agent waiter everything $slow duration=35 steps=5 >"$scratch/long" 2>&1 &
long_call=$!

expect 0 notes.txt call git git_status repo_path=.
commits 10
commits 12 max_count=50
expect 2 'maximum of 50' call git git_log repo_path=. max_count=51
expect 0 'Tide 12.' post '{"domain":"git","op":"git_log","args":{"repo_path":".","max_count":50}}'
expect 0 IMPOSSIBLE post '{"domain":"git","op":"git_log","args":{"repo_path":".","max_count":51}}'
expect 0 IMPOSSIBLE post '{"domain":"git","op":"git_reset","args":{"repo_path":"."}}'
echo 'git gives its status and log, within the rule.'

expect 0 Tide call memory create_entities 'entities=[{"name":"Tide","entityType":"sea","observations":["It is low."]}]'
expect 0 'It is low.' cat "$workspace/memory.jsonl"

for domain in everything remote; do
    expect 0 'Echo: ebb' call $domain echo message=ebb
    expect 0 '"structuredContent":{' call $domain get-structured-content location=Chicago
    contains "$output" '"humidity":82' || fail "the structured content is missing: $output"
    expect 0 '"type":"image"' through_mcp ${domain}_get-tiny-image '{}'
    contains "$output" '"data":"iVBORw0KGgo' || fail "the image is no PNG: $output"
done
echo 'everything gives text, structured content and an image, in a jail and over HTTP.'

for domain in hasty remote; do
    began=$(date +%s)
    expect 3 'timed out' call $domain $slow duration=35 steps=5
    took=$(($(date +%s) - began))
    if [ $took -lt 5 ] || [ $took -gt 10 ]; then fail "a timeout of 6 seconds took $took"; fi
    expect 0 'Echo: flood' call $domain echo message=flood
done
echo 'A call ends at its timeout, and the next gets its own answer.'

expect 0 'completed. Duration: 2 seconds' call remote $slow duration=2 steps=2
[ "$(grep -c 'Session initialized' "$scratch/remote.log")" = 2 ] || fail "not one session each for seal and the agent"
kill "$remote"
wait "$remote" 2>/dev/null || :
expect 3 'not sent' call remote echo message=ebb
start_remote
expect 0 'Echo: neap' call remote echo message=neap
echo 'A remote server that has restarted gets a new session.'

status=0
wait "$long_call" || status=$?
long_call=
[ $status = 0 ] || fail "the long call gave status $status and: $(cat "$scratch/long")"
expect 0 'completed. Duration: 35 seconds' cat "$scratch/long"
echo 'A call of 35 seconds is answered.'

stop_pawl
start pawl up
expect 0 'It is low.' call memory read_graph
echo 'memory keeps its entities in the workspace, across a restart.'

stop_pawl
expect 0 Verified pawl verify
