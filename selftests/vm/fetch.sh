#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# fetch.sh WHAT: print the cache directory that holds WHAT, filling it first if
# need be. Nothing is installed.
#
#   6.1, 6.12  Debian 12's cloud kernels: vmlinuz, and build/ for modules
#   distro     the same for the default kernel of another apt distribution
#   debug      the same for a kernel built here from debug.config
#   source     the kernel's source tarball, its test harness, checkpatch and kernel-doc
#   lua        Lua 5.4 in both widths, below root/
#   debian     a fresh Debian 12 below root/, with what the packages need; takes root
#   busybox    the guest's shell and tools

# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/common.sh"

fill_stock()
{
	local flavour=$1 release build

	unpack_packages 'linux-(image|headers|kbuild)-' \
		"linux-image-$flavour" "linux-headers-$flavour" ||
		die "cannot download linux-image-$flavour." \
		    "Give a kernel by path: make KERNEL_IMAGE=bzImage KDIR=its-build-tree ..."
	mv root/boot/vmlinuz-* vmlinuz
	release=$(basename root/boot/config-*)
	build=root/usr/src/linux-headers-${release#config-}
	# With a vmlinux there, building a module would need pahole.
	rm -rf root/lib/modules root/usr/lib/modules "$build/vmlinux"
	# Debian's Makefile names its other half by the installed path.
	sed -i --follow-symlinks "s| /usr/src/| $PWD/root/usr/src/|" "$build/Makefile"
	ln -s "$build" build
}

fill_source()
{
	unpack_packages linux-source- linux-source-6.12 ||
		die "cannot download linux-source-6.12." \
		    "Give a kernel source tree by path: make KSRC=linux ..."
	mv root/usr/src/linux-source-*.tar.xz linux.tar.xz
	rm -rf root
	tar -xf linux.tar.xz --strip-components=1 --wildcards --no-wildcards-match-slash \
		'*/tools/testing/selftests/kselftest.h' \
		'*/tools/testing/selftests/kselftest_harness.h' \
		'*/scripts/checkpatch.pl' '*/scripts/kernel-doc' '*/scripts/spelling.txt' \
		'*/scripts/const_structs.checkpatch'
}

# Installing busybox would rebuild this machine's own initramfs.
fill_busybox()
{
	if unpack_packages busybox-static busybox-static; then
		find root -type f -name busybox -path '*/bin/*' -exec mv {} busybox \;
		rm -rf root
	else
		cp "$(command -v busybox)" busybox || die "busybox is missing: install it"
	fi
}

# Installing the i386 packages would add an architecture to this machine, and upgrade much of it.
fill_lua()
{
	local arch

	for arch in amd64:x86_64 i386:i386; do
		apt_options=(-o "APT::Architecture=${arch%:*}" -o "APT::Architectures=${arch%:*}"
			     -o Dir::State::Status=/dev/null)
		unpack_packages 'lua5.4$|liblua5.4-dev$|libreadline8|libtinfo6' lua5.4 liblua5.4-dev ||
			die "cannot download Lua 5.4. Give a tree like Debian's by path: make LUA_ROOT=dir ..."
		mv root/usr/bin/lua5.4 "root/usr/bin/${arch#*:}-linux-gnu-lua5.4"
	done
	# Later releases have these below /usr.
	[ -d root/lib ] || ln -s usr/lib root/lib
}

fill_debug()
{
	local source

	source=$("$here/fetch.sh" source)
	say "building a debug kernel in $PWD; this takes about 10 minutes on two cores"
	mkdir build
	tar -xf "$source/linux.tar.xz" --strip-components=1 -C build
	# The calling make's variables are not meant for the kernel.
	unset MAKEFLAGS MAKELEVEL
	make -s -C build tinyconfig >/dev/null
	(cd build && scripts/kconfig/merge_config.sh -m .config "$here/debug.config" >/dev/null)
	make -s -C build olddefconfig
	make -s -C build -j"$(nproc)" bzImage modules
	cp build/arch/x86/boot/bzImage vmlinuz
}

fill_debian()
{
	[ "$(id -u)" -eq 0 ] || die "debootstrap needs root"
	say "making a Debian system in $PWD"
	/usr/sbin/debootstrap --variant=minbase bookworm root ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >log ||
		die "debootstrap failed: see $PWD/log"
	# The guest has no network, so it gets these now.
	DEBIAN_FRONTEND=noninteractive LC_ALL=C /usr/sbin/chroot root sh -ec '
		dpkg --add-architecture i386
		apt-get update
		apt-get install -y --no-install-recommends systemd-sysv udev dkms \
			linux-image-cloud-amd64 linux-headers-cloud-amd64 libjansson4 \
			zlib1g-dev zlib1g-dev:i386 gcc-multilib pkgconf cmake lua5.4 man-db
		apt-get clean' >>log 2>&1 || die "apt failed in the new system: see $PWD/log"
}

case ${1-} in
6.1)
	cached linux-6.1 fill_stock cloud-amd64
	;;
6.12)
	cached linux-6.12 fill_stock 6.12-cloud-amd64
	;;
distro)
	if grep -qi ubuntu /etc/os-release; then
		cached linux-distro fill_stock virtual
	else
		cached linux-distro fill_stock cloud-amd64
	fi
	;;
debug)
	cached "linux-debug-$(cksum <"$here/debug.config" | cut -d' ' -f1)" fill_debug
	;;
debian)
	cached debian-12 fill_debian
	;;
busybox)
	cached busybox fill_busybox
	;;
lua)
	cached lua fill_lua
	;;
source)
	cached source-6.12 fill_source
	;;
*)
	die "no kernel '${1-}': choose 6.1, 6.12, distro or debug"
	;;
esac
