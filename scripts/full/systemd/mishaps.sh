#!/bin/sh
# What root can get wrong, or be cut off in.
set -eu
. scripts/full/systemd/lib.sh

cp /etc/pawl/law.toml "$scratch/law.toml"
law_with() {
    { printf '%s\n' "$1" && cat "$scratch/law.toml" && printf '%s\n' "${2:-}"; } >/etc/pawl/law.toml
}

# Another spelling of the home is the same deployment.
expect 0 'stays in force' pawl --home /etc/systemd/../pawl seal
[ ! -e /etc/pawl/ledger ] || fail "a second ledger was made"

# A sealing that systemd never hears of says so, the doctor sees it, and the next one completes it.
mkdir "$scratch/broken"
ln -s /bin/false "$scratch/broken/systemctl"
law_with 'listen.tcp = "127.0.0.1:7421"'
expect 1 'may not be in force' env PATH="$scratch/broken:$PATH" pawl seal
expect 1 'runs an earlier law' pawl doctor
expect 0 restarted pawl seal
expect 0 'The tide' pawl call --agent clerk --url http://127.0.0.1:7421 files read path=notes.txt

law_with 'listen.tls = "192.0.2.1:7443"'
expect 1 'cannot listen at 192.0.2.1:7443' pawl seal

# New workspaces work whatever the umask, and one that is made again works again.
law_with 'workspace_root = "/srv/new/agents"' '[agent.fresh]
capacity = 10
domains = ["files"]'
for _ in first again; do
    (umask 077 && expect 0 restarted pawl seal)
    expect 0 '"created":true' pawl call --agent fresh files write path=a content=b
    same 'its owner' pawl-worker "$(stat -c %U /srv/new/agents/fresh/a)"
    expect 1 'Permission denied' as coder cat /srv/new/agents/fresh/a
    rm -r /srv/new
done
cp "$scratch/law.toml" /etc/pawl/law.toml
expect 0 restarted pawl seal

# Without a key the set stays down, until a sealing has written it again.
rm /etc/pawl/keys/shield.key
systemctl restart pawl-gate.service 2>/dev/null || :
for _ in $(seq 100); do is_down || sleep 0.1; done
require_down
expect 1 "the shield's key is missing" pawl doctor
expect 0 'systemctl start pawl.target' pawl seal
systemctl start pawl.target pawl-gate.service
require_serving

usermod -aG pawl-auditors coder
expect 1 'the agent coder can read the law' pawl doctor
expect 1 'the agent coder can read the law' pawl seal
gpasswd -d coder pawl-auditors >/dev/null
usermod -aG pawl-operators coder
expect 1 'approve its own requests' pawl seal
gpasswd -d coder pawl-operators >/dev/null
expect 0 'as they were installed' pawl doctor
