#!/bin/sh
# Usage: run-in-bochs.sh GUEST CPU PROGRAM [ARGUMENT...]
# Runs an x86-64 program under Linux on one of Bochs's CPUs, which unlike qemu's have AVX-512.
# GUEST is a folder with Debian's kernel and busybox-static unpacked. The
# program is given the environment variables that start with FERRULE_, and BOCHS_SECONDS to finish.
set -eu

guest=$(realpath "$1")
cpu=$2
program=$(realpath "$3")
shift 3

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir root files

cp "$program" root/program
cp "$guest/bin/busybox" root
ldd "$program" | grep -o '/[^ ]*' | xargs -I{} cp --parents --dereference {} root
# Bochs 2.7 misstates the size of compacted vector state. Lazy binding would then crash, and Linux
# would turn AVX off unless told not to compact it.
cat >root/init <<END
#!/busybox sh
set -f
$(env | grep '^FERRULE_' | sed "s/=\(.*\)/='\1'/; s/^/export /")
LD_BIND_NOW=1 /program $*
echo "Exit status \$?"
/busybox dmesg | /busybox grep -A1 "program\["
/busybox sleep 1
/busybox poweroff -f
END
chmod +x root/init
(cd root && find . | "$guest/bin/busybox" cpio -o -H newc 2>/dev/null) >files/initrd

cp "$guest"/boot/vmlinuz-* files/linux
echo "default /linux initrd=/initrd console=ttyS0,115200 quiet mitigations=off cryptomgr.notests" \
  "clearcpuid=xsaves,xsavec,pku,fsrm" >files/syslinux.cfg
mformat -C -i image -t 200 -h 16 -s 63
mcopy -i image files/* ::
syslinux image

cat >bochsrc <<END
cpu: model=$cpu, ips=200000000, reset_on_triple_fault=0
megs: 512
ata0-master: type=disk, path=image, cylinders=200, heads=16, spt=63
boot: disk
com1: enabled=1, mode=file, dev=console
display_library: term
sound: driver=dummy
log: log
END
# Debian's build starts in its debugger, and fails when the guest powers off.
echo continue | TERM=dumb timeout -s KILL "${BOCHS_SECONDS:-3600}" bochs -q -f bochsrc >output 2>&1 || true
cat console || cat output
grep -q '^Exit status 0' console
