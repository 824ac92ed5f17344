#!/bin/sh
# The real stages on the oldest supported system: Debian 12's stock kernel, whose Landlock has ABI 2.
# It runs under QEMU's software emulation, with no network device and no disk.
# Usage: old-kernel.sh PROGRAMS PIPELINE_TESTS. PAWL_TEST_KERNEL may name a folder with `vmlinuz` and the modules.
set -eu
. scripts/full/lib.sh
programs=$1 pipeline_tests=$2 root=$scratch/root
kernel=${PAWL_TEST_KERNEL:-$(target_folder)/tools/linux-6.1}
# For an ext4 disk in memory, and overlays. They are in the order in which they must be loaded.
modules='crc16 crc32c_generic mbcache jbd2 ext4 brd overlay'

# Unpacks the image from Debian's package, which it does not install.
fetch_kernel() {
    advice="set PAWL_TEST_KERNEL to a folder with the vmlinuz of Debian 12's linux-image-amd64, and its $modules"
    has apt-get || fail "$advice"
    as_root apt-get update -qq
    package=$(apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: \(linux-image-6\.1\..*\)/\1/p')
    [ -n "$package" ] || fail "apt offers no Linux 6.1 here; $advice"
    (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package")
    # shellcheck disable=SC2046,SC2086 # one pattern for each module
    dpkg-deb --fsys-tarfile "$scratch"/linux-image-*.deb |
        tar -xC "$scratch" --wildcards --transform 's|.*/||' './boot/vmlinuz-*' $(printf '*/%s.ko ' $modules)
    install -D -m 644 -t "$kernel" "$scratch"/*.ko
    install -m 644 "$scratch"/vmlinuz-* "$kernel/vmlinuz"
}

[ "$(uname -m)" = x86_64 ] || fail "this test boots this machine's own programs, so it needs x86-64"
[ -n "${PAWL_TEST_KERNEL:-}" ] || [ -f "$kernel/vmlinuz" ] || fetch_kernel

mkdir -p "$root/bin" "$root/etc" "$root/proc" "$root/dev" "$root/tmp" "$root/sys" "$root/usr"
cp "$(command -v busybox)" "$root/bin/busybox"
ln -s busybox "$root/bin/sh"
# Not every build of busybox has su, and its own setpriv cannot change the user.
cp "$(command -v setpriv)" "$root/bin/real-setpriv"
mkdir "$root/modules"
cp "$kernel"/*.ko "$root/modules"
echo "$modules" >"$root/modules/order"
cp scripts/full/old-kernel-init.sh "$root/init"
cc -o "$root/bin/landlock-abi" scripts/full/landlock-abi.c
install -s "$pipeline_tests" "$root/bin/pipeline"
copy_checkout "$root/checkout"
copy_programs "$programs" "$root/programs"
# The tests have the programs' path compiled in.
mkdir -p "$root$(dirname "$programs")"
ln -s /programs "$root$programs"
ldd "$root/bin/busybox" "$root/bin/real-setpriv" "$root/bin/pipeline" "$root/programs/pawl" 2>/dev/null |
    sed -n 's/^[[:space:]][^/]*\(\/[^ ]*\) (0x.*/\1/p' | sort -u | xargs cp --dereference --parents -t "$root"
chmod -R a+rX "$root"
(cd "$root" && find . | busybox cpio -o -H newc) >"$scratch/initramfs"

timeout --foreground 900 qemu-system-x86_64 -accel tcg -smp 2 -m 2G -nodefaults -nic none -display none -no-reboot \
    -serial stdio -kernel "$kernel/vmlinuz" -initrd "$scratch/initramfs" -append 'console=ttyS0 quiet panic=-1' </dev/null |
    tee "$scratch/console"
grep -q '^old-kernel: all passed' "$scratch/console" || fail "the guest did not pass; its console is above"
