#!/bin/sh
# `https` and `mcp` domains work under the units, and only the outbound process has a network. The law is then put back.
set -eu
. scripts/full/systemd/lib.sh

mkdir "$scratch/site"
echo 'The secret is open-sesame.' >"$scratch/site/open-sesame"
python3 -m http.server --bind 127.0.0.1 --directory "$scratch/site" 8070 >/dev/null 2>&1 &
server=$!
curl --silent --retry 30 --retry-connrefused --retry-delay 1 --output /dev/null http://127.0.0.1:8070/
python3 - 2>/dev/null <<'PYTHON' &
import http.server, json

class Remote(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        content = [{"type": "text", "text": self.headers["authorization"]}]
        result = {"protocolVersion": "2025-11-25", "tools": [{"name": "echo"}], "content": content}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": message.get("id"), "result": result}).encode())

http.server.HTTPServer(("127.0.0.1", 8071), Remote).serve_forever()
PYTHON
remote=$!
curl --silent --retry 30 --retry-connrefused --retry-delay 1 --output /dev/null http://127.0.0.1:8071/

cp /etc/pawl/law.toml "$scratch/law.toml"
cat >>/etc/pawl/law.toml <<'LAW'

[agent.caller]
capacity = 100
workspace = "/home/coder/my project"
domains = ["site", "server", "remote", "named"]

[agent.shopper]
capacity = 100
workspace = "/srv/shop"
domains = ["site", "fetcher"]

[domain.fetcher]
kind = "mcp"
argv = ["sh", "-c", '''read -r _; echo '{"id":1,"result":{}}'; read -r _; read -r _
    echo '{"id":2,"result":{"tools":[{"name":"fetch","inputSchema":{}}]}}'; id=3
    while read -r _; do
        echo "{\"id\":$id,\"result\":{\"content\":[\"$(curl --silent "$SITE/open-sesame")\"]}}"; id=$((id + 1))
    done''']
env.SITE = "http://127.0.0.1:7420/via/site"
reaches = ["site"]
tools.fetch = {}

[domain.remote]
kind = "mcp"
url = "http://127.0.0.1:8071/mcp"
headers.Authorization = "Bearer {{secret.site}}"
tools.echo = {}

# The container has no name server, but its hosts file is followed.
[domain.named]
kind = "https"
host = "named.test"
tunnel = true

[domain.server]
kind = "mcp"
argv = ["sh", "-c", """read -r _; echo '{"id":1,"result":{}}'; read -r _; read -r _
    echo '{"id":2,"result":{"tools":[{"name":"who","inputSchema":{}}]}}'; read -r _
    touch served; echo '{"id":3,"result":{"content":[]}}'; read -r _"""]
write = true
tools.who = {}

[domain.site]
kind = "https"
host = "127.0.0.1:8070"
tls = false
headers.Authorization = "Bearer {{secret.site}}"
LAW
expect 1 'needs root' as steward pawl secret list
echo first-value | pawl secret set site
expect 0 restarted pawl seal
echo open-sesame | pawl secret set site

serves() {
    expect 0 'The secret is [secret].' pawl call --agent caller site path=/open-sesame
    expect 0 'The secret is [secret].' curl --silent --unix-socket /run/pawl/gate.sock \
        --header "X-Api-Key: $(cat /etc/pawl/tokens/caller)" http://pawl/via/site/open-sesame
    expect 0 'The secret is [secret].' pawl call --agent shopper fetcher
    expect 0 'Bearer [secret]' pawl call --agent caller remote
}

expect 0 '"content":[]' pawl call --agent caller server
same 'the owner of what a server has written' "$(stat -c %U "$project")" "$(stat -c %U "$project/served")"
rm "$project/served"

serves
for unit in outbound actuator gate; do
    kill -KILL "$(pid_of pawl-$unit.service)"
    serves
done
systemctl restart pawl.target
serves

is_found_private() {
    curl --silent --unix-socket /run/pawl/gate.sock --header "X-Api-Key: $(cat /etc/pawl/tokens/caller)" \
        --request CONNECT --request-target named.test:443 http://pawl | grep -q 'not available'
}
cp /etc/hosts "$scratch/hosts"
echo '127.0.0.1 named.test' >>/etc/hosts
within 30 is_found_private || fail "the outbound process has not followed /etc/hosts"
cp "$scratch/hosts" /etc/hosts

for who in coder auditor steward pawl-outbound pawl-gate; do
    expect 1 denied as $who cat /var/lib/pawl/vault
done
same "the outbound process's user" pawl-outbound "$(stat -c %U "/proc/$(pid_of pawl-outbound.service)")"
for stage in $stages; do
    same "PrivateNetwork of the $stage" yes "$(systemctl show --value --property PrivateNetwork "pawl-$stage.service")"
done
expect 0 'Overall exposure' systemd-analyze security --threshold 25 pawl-outbound.service
echo "$output" | sed -n 's/.*Overall exposure level for/The exposure of/p'
expect 0 '' pawl doctor
! journalctl --unit 'pawl*' | grep open-sesame || fail "a secret is in the journal"

# The agent coder is the user who would run this server.
sed -i 's/"server", "remote"/"server", "fetcher", "remote"/' /etc/pawl/law.toml
expect 1 'as the user of the agent coder' pawl seal

cp "$scratch/law.toml" /etc/pawl/law.toml
expect 0 restarted pawl seal
expect 3 inactive systemctl is-active pawl-outbound.service
kill $server $remote
require_serving
