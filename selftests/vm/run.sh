#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# run.sh [-c COMMAND] [-i BUILT]... [-f FILE]...: run a shell command, or a
# shell, in a guest that has the module loaded and no network.
#
#   -i  a path below $BUILD, to appear below /opt/objzone, where 32 and 64
#       are links to the two architectures
#   -f  a file or directory for the working directory
#
# From the environment: BUILD, WIDE, NARROW, CC_64, CC_32, KERNEL or KERNEL_IMAGE
# with KDIR, and optionally VM_TIMEOUT (seconds), VM_CPUS and VM_MEMORY. With
# VM_ASSERTS, the module has its assertions on.
#
# The guest has three serial ports: the kernel's log, the command's terminal,
# and the verdict. It has to state success, so a hang or a panic is a failure.

# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=selftests/vm/qemu.sh
. "$here/qemu.sh"

command=
built=("$WIDE/objzone" "$WIDE/objzone-keeper" "$WIDE/libobjzone.so.2" "$NARROW/libobjzone.so.2")
files=()
while getopts c:i:f: option; do
	case $option in
	c) command=$OPTARG ;;
	i) built+=("$OPTARG") ;;
	f) files+=("$OPTARG") ;;
	*) exit 2 ;;
	esac
done
for file in "${files[@]}"; do
	[ -e "$file" ] || die "FILES names '$file', which does not exist"
done

timeout=${VM_TIMEOUT:-600}
work=$(mktemp -d)
root=$work/root
trap 'rm -rf "$work"' EXIT

choose_kernel()
{
	local dir

	if [ -n "${KERNEL_IMAGE-}" ]; then
		[ -r "$KERNEL_IMAGE" ] || die "cannot read KERNEL_IMAGE '$KERNEL_IMAGE'"
		image=$KERNEL_IMAGE
		module_dir=$BUILD/kmod/kdir
	else
		dir=$("$here/fetch.sh" "$KERNEL")
		image=$dir/vmlinuz
		KDIR=$dir/build
		module_dir=$BUILD/kmod/${dir##*/}
	fi
	module_dir+=${VM_ASSERTS:+-asserts}
	"$here/module.sh" "$KDIR" "$module_dir" ${VM_ASSERTS:+KCFLAGS=-DOBJZONE_ASSERTS}
}

# compiler WIDTH ARGUMENT...
compiler()
{
	local variable=CC_$1

	# shellcheck disable=SC2086
	${!variable} "${@:2}"
}

# add_arm_libraries WIDTH LOADER: ldd cannot read these programs, so take what any of ours needs.
add_arm_libraries()
{
	local name file

	cp "$(compiler "$1" -print-file-name="$2")" "$root/lib"
	for name in libc.so.6 libm.so.6 libgcc_s.so.1 libstdc++.so.6 libz.so.1 libjansson.so.4; do
		file=$(compiler "$1" -print-file-name=$name)
		[ ! -e "$file" ] || cp "$file" "$root/lib/$1"
	done
}

# Give every program in the guest its loader and its libraries.
add_x86_libraries()
{
	local width file

	# libc loads this one by itself, to end a thread.
	for width in 32 64; do
		cp "$(gcc "-m$width" -print-file-name=libgcc_s.so.1)" "$root/lib/$width"
	done

	{ find "$root" -type f -perm -u+x -exec ldd {} + 2>/dev/null || true; } |
		sed -n -e 's|^\t.* => \(/.*\) (0x.*|\1|p' -e 's|^\t\(/.*\) (0x.*|\1|p' | sort -u |
		while read -r file; do
			if [[ $file == */ld-* ]]; then
				install -D "$file" "$root$file"
			else
				# The ELF class is 1 or 2.
				cp "$file" "$root/lib/$((32 * $(od -An -tu1 -j4 -N1 "$file")))"
			fi
		done
}

make_initramfs()
{
	local busybox our_busybox

	busybox=$("$here/fetch.sh" busybox)/busybox
	our_busybox=$(WIDE=$host "$here/fetch.sh" busybox)/busybox
	mkdir -p "$root"/{bin,dev,etc,lib/32,lib/64,opt/objzone,proc,sys,tmp,work}
	cp "$busybox" "$root/bin"
	cp "$here/init" "$root"
	cp "$module_dir/objzone.ko" "$root/opt/objzone"
	(cd "$BUILD" && cp -RL --parents -t "$root/opt/objzone" "${built[@]}")
	# A guest has no debugger, and keeps all its files in memory.
	find "$root/opt/objzone" -type f \( -name '*.ko' -o -name '*_test' ! -path '*/lua*/*' \) \
		-exec "$(compiler 64 -print-prog-name=strip)" --strip-debug {} +
	ln -s "$WIDE" "$root/opt/objzone/64"
	ln -s "$NARROW" "$root/opt/objzone/32"
	[ ${#files[@]} -eq 0 ] || cp -RL -t "$root/work" -- "${files[@]}"
	printf '%s' "$command" >"$root/command"
	if [ "$WIDE" = arm64 ]; then
		add_arm_libraries 64 ld-linux-aarch64.so.1
		add_arm_libraries 32 ld-linux-armhf.so.3
	else
		add_x86_libraries
	fi
	# A keeper starts with no environment, and so without LD_LIBRARY_PATH.
	ln -s 64/libc.so.6 "$root/lib"
	chmod -R a+rX "$root"
	(cd "$root" && find . | "$our_busybox" cpio -o -H newc -R 0:0 >"$work/initramfs" 2>/dev/null)
}

boot()
{
	qemu+=(-kernel "$image" -initrd "$work/initramfs" -append "$kernel_options"
	       -serial "file:$work/kernel.log" -chardev "file,id=verdict,path=$work/verdict")
	if [ "$WIDE" = arm64 ]; then
		# The board has only the console's port. With a card, the others have the names of x86.
		qemu+=(-device "pci-serial-4x,chardev2=terminal,chardev3=verdict")
	else
		qemu+=(-serial chardev:terminal -serial chardev:verdict)
	fi

	if [ -n "$command" ]; then
		# The pipe keeps QEMU from changing the modes of our terminal.
		timeout --foreground "$timeout" "${qemu[@]}" -chardev stdio,id=terminal </dev/null | cat
	else
		[ -t 0 ] || die "a guest shell needs a terminal: give a command with RUN='...'"
		"${qemu[@]}" -chardev stdio,id=terminal,signal=off
	fi
}

fail_with_log()
{
	[ ! -e "$work/kernel.log" ] || tail -n 100 "$work/kernel.log" >&2
	die "$1"
}

choose_kernel
make_initramfs
status=0
boot || status=$?

[ $status -ne 124 ] || fail_with_log "the guest was still running after $timeout s (VM_TIMEOUT)"
[ $status -eq 0 ] || fail_with_log "QEMU failed"
if grep -qE 'WARNING:|BUG:|Oops|Kernel panic|UBSAN:|blocked for more|detected stall' \
	"$work/kernel.log"; then
	fail_with_log "the guest's kernel reported a fault"
fi

verdict=$(tr -d '\r' <"$work/verdict")
case $verdict in
"exit 0") ;;
"exit "*)
	say "the command failed in the guest, with status ${verdict#exit }"
	exit "${verdict#exit }"
	;;
*) fail_with_log "${verdict:-the guest ended without a verdict}" ;;
esac
