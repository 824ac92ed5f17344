#!/bin/sh
# A plugin works under the units, in a process with a user of its own and no network. The law is then put back.
set -eu
. scripts/full/systemd/lib.sh

unit=pawl-plugins.service
installed=/var/lib/pawl/plugins/relay/0.1.0

mkdir "$scratch/site"
echo 'The secret is open-sesame.' >"$scratch/site/page"
python3 -m http.server --bind 127.0.0.1 --directory "$scratch/site" 8071 >/dev/null 2>&1 &
server=$!
curl --silent --retry 30 --retry-connrefused --retry-delay 1 --output /dev/null http://127.0.0.1:8071/
# shellcheck disable=SC2016 # for that shell
as coder sh -ec 'mkdir "$1/relay"; printf /page >"$1/relay/path"' - "$project"

# Its author is an ordinary user.
package=/home/shop/package
expect 0 Wrote as shop pawl plugin new relay --folder /home/shop/relay
cat >>/home/shop/relay/plugin.toml <<'MANIFEST'

[[capability]]
kind = "read"
path = "relay/path"
host = "site.test"

[[capability]]
kind = "write"
path = "relay/reply"

[[capability]]
kind = "host"
host = "site.test"

[[capability]]
kind = "secret"
name = "site"
host = "site.test"
MANIFEST
install -m 644 /root/relay.wasm "$scratch"
key=$(as shop pawl plugin sign "$scratch/relay.wasm" --manifest /home/shop/relay/plugin.toml --out $package --json |
    jq --exit-status --raw-output .publisher)
expect 1 'needs root' as steward pawl plugin trust "$key" relay
(
    umask 077
    expect 0 Trusted pawl plugin trust "$key" relay
    expect 0 site.test pawl plugin install $package
)

cp /etc/pawl/law.toml "$scratch/law.toml"
cat >>/etc/pawl/law.toml <<'LAW'

[agent.relayer]
capacity = 100
workspace = "/home/coder/my project"
domains = ["relay"]

[domain.relay]
kind = "plugin"
plugin = "relay"
uses = ["files", "relayed"]

[domain.relayed]
kind = "https"
host = "site.test:8071"
address = "127.0.0.1"
tls = false
headers.Authorization = "Bearer {{secret.site}}"
LAW
echo open-sesame | pawl secret set site
expect 0 restarted pawl seal

relays() {
    expect 0 '"answered":200' pawl call --agent relayer relay text=go
    same 'what the plugin has written' 'The secret is [secret].' "$(cat "$project/relay/reply")"
    same 'its owner' coder "$(stat -c %U "$project/relay/reply")"
    rm "$project/relay/reply"
}

# is_unavailable requires that the plugin does not run, and that all else does.
is_unavailable() {
    expect 0 '"error":"not available"' curl --silent --unix-socket /run/pawl/gate.sock http://pawl/action \
        --header "Authorization: Bearer $(cat /etc/pawl/tokens/relayer)" --data '{"domain":"relay","op":"relay"}'
    [ ! -e "$project/relay/reply" ] || fail "the plugin has run"
    require_serving
    expect 1 'relay will not run' pawl doctor
}

relays
expect 0 '' pawl doctor
expect 1 '' journalctl --unit $unit --grep 'no machine code'

pid=$(pid_of $unit)
same "the user of the plugins' process" pawl-plugins "$(ps -o user:32= -p "$pid")"
[ "$(readlink "/proc/$pid/ns/net")" != "$(readlink /proc/1/ns/net)" ] || fail "the plugins' process shares the network"
expect 7 '' nsenter --net --target "$pid" curl --silent http://127.0.0.1:8071/page
same 'the keys, tokens and logs that its user can read there' '' "$(nsenter --mount --target "$pid" \
    setpriv --reuid pawl-plugins --regid pawl-stages --init-groups \
    find /etc/pawl /run /var/lib/pawl /var/log/pawl -type f \
    \( -name '*.key' -o -name vault -o -name '*.log' -o -path '*/tokens/*' \) -readable 2>/dev/null)"
for who in coder shop steward pawl-plugins pawl-actuator; do
    same "what $who can change of the plugins" '' "$(as $who find /var/lib/pawl/plugins -writable 2>/dev/null)"
done
expect 0 'Overall exposure' systemd-analyze security --threshold 10 $unit
echo "$output" | sed -n 's/.*Overall exposure level for/Exposure of/p'

kill_and_relay() {
    before=$(for name in $stages plugins; do pid_of "pawl-$name.service"; done)
    kill -KILL "$(pid_of "$1")"
    for old in $before; do
        within 20 test ! -e "/proc/$old" || fail "a $(ps -o comm= -p "$old") has outlived the kill of $1"
    done
    relays
}
survives kill_and_relay $unit
survives kill_and_relay pawl-actuator.service

for file in plugin.wasm plugin.toml; do
    echo >>$installed/$file
    systemctl restart pawl-gate.service
    is_unavailable
    expect 0 Removed pawl plugin remove relay
    expect 0 restarted pawl plugin install $package
    relays
done
expect 0 'the plugin relay will not run' journalctl --unit $unit

# Machine code that is not the deployment's own is never loaded. The process compiles the package again.
echo >>$installed/compiled
systemctl restart pawl-gate.service
within 60 sh -c 'pawl call --agent relayer relay text=go | grep -q answered || ! sleep 1' || fail "it was not compiled"
relays
expect 0 '' journalctl --unit $unit --grep 'no machine code'

expect 0 restarted pawl plugin revoke "$key"
is_unavailable

cp "$scratch/law.toml" /etc/pawl/law.toml
expect 0 restarted pawl seal
expect 3 inactive systemctl is-active $unit
expect 0 Removed pawl plugin remove relay
rm -r "$project/relay"
kill $server
require_serving
