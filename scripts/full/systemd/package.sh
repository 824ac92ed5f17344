#!/bin/sh
# An upgrade, a removal and a purge keep law, keys, ledger and logs, and the scripts heed the administrator.
set -eu
. scripts/full/systemd/lib.sh

quietly() {
    expect 0 '' "$@"
    ! contains "$output" 'failed' || fail "$* complained: $output"
}

stop_the_set() {
    systemctl stop pawl.target 'pawl-*'
}

# Every file of the deployment, with its owner, mode and content.
deployment() {
    set -- /etc/pawl /var/lib/pawl /var/log/pawl /etc/systemd/system/pawl-*.d
    find "$@" -printf '%p %u %g %m\n' -type f -exec cksum {} + | sort
}

inode=$(stat -c %i /run/pawl/gate.sock)
survives under_load 'dpkg --install /root/next.deb'
same 'the inode of gate.sock' "$inode" "$(stat -c %i /run/pawl/gate.sock)"
for pid in $(pgrep '^pawl-') $(pid_of pawl-notify.service); do
    ! contains "$(readlink "/proc/$pid/exe")" deleted || fail "the upgrade left an old $(ps -o comm= -p "$pid") running"
done

remove_and_reinstall() {
    quietly dpkg --remove pawl
    require_down
    same 'the sockets that are left' '' "$(find /run/pawl -type s)"
    same 'what has failed' '' "$(systemctl list-units --failed --plain --no-legend 'pawl*')"
    dpkg-deb --fsys-tarfile /root/next.deb | tar --extract --directory "$scratch" ./usr/bin/pawl
    expect 0 '"clean":true' "$scratch/usr/bin/pawl" verify --json
    quietly dpkg --install /root/next.deb
}
survives remove_and_reinstall

purge_and_reinstall() {
    stop_the_set
    before=$(deployment)
    quietly dpkg --purge pawl
    same 'the deployment after a purge' "$before" "$(deployment)"
    same 'what a purge leaves under /usr' '' "$(find /usr /etc/systemd/system/*.wants -name '*pawl*')"

    # As when an image is built: no systemd to be seen, and no /proc.
    quietly unshare --mount sh -c 'mount -t tmpfs none /run && mount -t tmpfs none /proc && dpkg --install /root/next.deb'
    expect 0 enabled systemctl is-enabled pawl.target
    quietly unshare --mount sh -c 'mount -t tmpfs none /run && dpkg --purge pawl'
    require_down

    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
    quietly dpkg --install /root/pawl.deb
    require_down
    rm /usr/sbin/policy-rc.d

    # An upgrade neither starts a set that is stopped, nor enables one that is disabled.
    quietly dpkg --install /root/next.deb
    require_down
    systemctl disable --quiet pawl.target
    quietly dpkg --install /root/next.deb
    expect 1 disabled systemctl is-enabled pawl.target
    same 'the deployment after all that' "$before" "$(deployment)"

    quietly dpkg --purge pawl
    quietly dpkg --install /root/next.deb
}
survives purge_and_reinstall
same 'what dpkg finds changed' '' "$(dpkg --verify pawl)"

# The worker's profile is in use exactly when AppArmor can read it.
profile=/etc/apparmor.d/pawl-worker
expect 0 '' apparmor_parser --skip-kernel-load --skip-cache /etc/apparmor.d
if [ ! -e /etc/apparmor.d/abi/4.0 ]; then
    [ ! -L $profile ] || fail "the profile is in use, though this AppArmor cannot read it"
    printf '%s\n' 'Package: later-apparmor' 'Version: 4' 'Architecture: all' 'Maintainer: none' 'Description: its ABI file' |
        install -D -m 644 /dev/stdin "$scratch/later/DEBIAN/control"
    install -D -m 644 /etc/apparmor.d/abi/3.0 "$scratch/later/etc/apparmor.d/abi/4.0"
    quietly dpkg-deb --build "$scratch/later"
    quietly dpkg --install "$scratch/later.deb"
fi
expect 0 'profile pawl-worker "/usr/bin/pawl-worker"' cat $profile
quietly dpkg --remove pawl
[ ! -L $profile ] || fail "the profile outlived the package"
echo '# The administrator wrote this.' >$profile
quietly dpkg --install /root/next.deb
quietly dpkg --remove pawl
expect 0 administrator cat $profile
rm $profile
quietly dpkg --install /root/next.deb
