# shellcheck shell=sh
# What the parts of systemd.sh share. They add users and install packages, so they run only in its container.

. scripts/full/lib.sh
contains "$(uname -n)" pawl-test- || fail "this runs only in the container of \`make test-full ARGS=systemd\`"
# Every command must find the deployment by itself.
unset PAWL_HOME
cd /

stages='gate shield composer membrane actuator'
# shellcheck disable=SC2034 # the parts use it
project='/home/coder/my project'

# as USER COMMAND... runs it with that user's groups and home.
as() {
    user=$1
    shift
    setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups --reset-env env PATH="$PATH" "$@"
}

# same WHAT WANTED FOUND
same() {
    [ "$2" = "$3" ] || fail "$1 should be '$2', and is '$3'"
}

pid_of() {
    systemctl show --value --property MainPID "$1"
}

stage_pids() {
    systemctl show --value --property MainPID 'pawl-*.service' | grep '^[1-9]' | sort
}

live_units() {
    systemctl list-units --plain --no-legend --state active,activating,deactivating 'pawl*' |
        awk '$1 !~ /slice$/ { print $1 }'
}

is_down() {
    [ -z "$(live_units)" ] && ! pgrep '^pawl-' >/dev/null
}

require_down() {
    is_down || fail "these still run: $(live_units) $(pgrep --list-name '^pawl-')"
}

require_serving() {
    for stage in $stages; do
        expect 0 active systemctl is-active "pawl-$stage.service"
    done
    if grep --quiet '^notify = ' /etc/pawl/law.toml; then
        within 10 systemctl is-active --quiet pawl-notify.service || fail "the notifier does not run"
    fi
    expect 0 'The tide' as coder pawl call files read path=notes.txt
}

# An auditor cannot read the ledger, so it takes root's checkpoint to vouch for the end of the log.
# shellcheck disable=SC2120 # the options are optional
auditor_verifies() {
    expect 3 'sudo pawl verify' as auditor pawl verify "$@"
    expect 0 'The ledger agrees' pawl verify "$@" --save-checkpoint "$scratch/checkpoint.json"
    chmod 644 "$scratch/checkpoint.json"
    expect 0 'The kept checkpoint agrees' as auditor pawl verify "$@" --checkpoint "$scratch/checkpoint.json"
}

units_left() {
    pawl status --json coder | jq --exit-status '.agents[0].units_left'
}

forfeits() {
    pawl log --type forfeit --json | wc -l
}

# survives COMMAND... requires that what was spent before it is spent after it, no more and no less.
survives() {
    expect 0 AUTHORIZED as coder pawl call pay magnitude=7
    left=$(units_left)
    "$@"
    require_serving
    same "what is left after $* and one read" $((left - 1)) "$(units_left)"
    # first-install.sh has spent all that this agent had.
    expect 1 IMPOSSIBLE pawl call --agent spent pay magnitude=1
}

# under_load COMMAND... runs each shell command while 50 agents act, and requires that nothing is forfeited.
under_load() {
    forfeited=$(forfeits)
    python3 /checkout/scripts/full/systemd/load.py "$@"
    same "the number of forfeits after $*" "$forfeited" "$(forfeits)"
}
