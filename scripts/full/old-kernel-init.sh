#!/bin/sh
# Process 1 in the guest of old-kernel.sh.
set -eu
trap 'busybox poweroff -f' EXIT
export PATH=/bin

busybox mount -t proc proc /proc
busybox mount -t devtmpfs devtmpfs /dev
busybox --install -s /bin
chmod 1777 /tmp
ip link set lo up
echo 'ordinary:x:1000:1000::/tmp:/bin/sh' >/etc/passwd
echo 'ordinary:x:1000:' >/etc/group

abi=$(landlock-abi)
echo "old-kernel: Linux $(uname -r), Landlock ABI $abi"
[ "$abi" = 2 ]

su ordinary -c 'pipeline --color never confinement:: files::' | tee /tmp/results
grep -q '^test result: ok\. [1-9]' /tmp/results
su ordinary -c '/checkout/scripts/demo.sh /programs >/dev/null'
echo 'old-kernel: all passed'
