#!/bin/sh
# Process 1 in the guest of old-kernel.sh.
set -eu
trap 'busybox poweroff -f' EXIT
export PATH=/bin

# A jail leaves the machine's root, which the initial RAM disk does not allow. So the guest moves to a copy.
if [ $# = 0 ]; then
    busybox mkdir /.new
    busybox mount -t tmpfs -o mode=755 tmpfs /.new
    busybox cp -a /* /.new
    exec busybox switch_root /.new /init moved
fi

busybox mount -t proc proc /proc
busybox mount -t devtmpfs devtmpfs /dev
busybox --install -s /bin
mkdir /dev/pts
mount -t devpts -o ptmxmode=666 devpts /dev/pts
read -r modules </modules/order
for module in $modules; do
    insmod "/modules/$module.ko" "$([ "$module" != brd ] || echo rd_nr=1 rd_size=786432)"
done
mke2fs -I 256 /dev/ram0 >/dev/null
mount -t ext4 /dev/ram0 /tmp
chmod 1777 /tmp
ip link set lo up
echo 'ordinary:x:1000:1000::/tmp:/bin/sh' >/etc/passwd
echo 'ordinary:x:1000:' >/etc/group

abi=$(landlock-abi)
echo "old-kernel: Linux $(uname -r), Landlock ABI $abi"
[ "$abi" = 2 ]

as_ordinary() {
    HOME=/tmp USER=ordinary real-setpriv --reuid 1000 --regid 1000 --clear-groups sh -c "$1"
}

# Of the jail's tests, those that need no more than busybox.
jails='commands::walls::no_listener commands::walls::a_jailed commands::hiding::a_secret commands::hiding::the_index
    commands::changes::what_someone commands::changes::nothing_protected commands::changes::with_write
    commands::limits::a_timeout commands::limits::processes run::writing::a_persons run::writing::the_agent'
as_ordinary "pipeline --color never confinement:: files:: $(printf %s "$jails" | tr '\n' ' ')" | tee /tmp/results
grep -q '^test result: ok\. [1-9]' /tmp/results
as_ordinary '/checkout/scripts/demo.sh /programs >/dev/null'
echo 'old-kernel: all passed'
