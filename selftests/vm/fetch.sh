#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# fetch.sh WHAT: print the cache directory that holds WHAT, filling it first if
# need be. Nothing is installed.
#
#   6.12, 7    the newest kernel whose version starts so: vmlinuz, and build/ for modules.
#              If apt offers none, it comes from Debian 13's backports
#   newest     the same for the newest that apt offers
#   ...-16k    the same with 16 KiB pages, on arm64
#   debug      the same for a kernel built here from debug.config
#   series     the file "tested", with the oldest and the newest series that apt offers
#   source     the kernel's source tarball, its test harness, checkpatch and kernel-doc
#   gcc-ARCH   a compiler for arm64 or armhf in bin/, and its libraries below sysroot/
#   lua        Lua 5.4, Lua 5.1 and LuaJIT in both widths, below root/
#   doom       the source of Chocolate Doom in source/, and Freedoom's freedoom1.wad
#   debian     a fresh copy of this Debian below root/, with what the packages need; takes root
#   debian-11  the same for Debian 11, with what a build needs
#   busybox    the guest's shell and tools
#
# What depends on the architecture is for $WIDE.

# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=selftests/vm/apt.sh
. "$here/apt.sh"

declare -A triplets=([x86_64]=x86_64-linux-gnu [i386]=i386-linux-gnu
		     [arm64]=aarch64-linux-gnu [armhf]=arm-linux-gnueabihf)
if [ "$WIDE" = arm64 ]; then
	narrow=armhf suffix=-arm64 flavour=cloud-arm64
else
	narrow=i386 suffix='' flavour=cloud-amd64
fi
by_path="Install a kernel's image and headers, and give them by path:"
by_path+=" make KERNEL_IMAGE=vmlinuz KDIR=its-build-tree ..."

# releases VERSION: the kernels on offer whose versions start so, oldest first. Ubuntu's are
# called generic. An archive may keep an image whose headers it has dropped.
releases()
{
	private_apt apt-cache pkgnames linux- |
		sed -nE "s/^linux-(image|headers)-(${1}[.].*-($flavour|generic))$/\2/p" | sort -V | uniq -d
}

fill_series()
{
	read_lists "$WIDE" || die "cannot download a kernel, which takes apt. $by_path"
	releases '[6-9]' | cut -d. -f1,2 | sed -n '1p;$p' | uniq >tested
	[ -s tested ] || die "apt offers no $flavour kernel from Linux 6.1 on. $by_path"
}

# unpack_compiler ARCH PACKAGE: into ./compiler. Its libc for ARCH is left out.
unpack_compiler()
{
	local triplet=${triplets[$1]}

	unpack_packages "$host" compiler 'gcc|g\+\+|cpp|binutils|zlib|lib([^c]|c6$|cc1|ctf)' \
		"$2-${triplet/_/-}" && make_runnable compiler
}

# fill_stock VERSION
fill_stock()
{
	local version=${1//./[.]} release build kbuild backported=

	read_lists "$WIDE" || die "cannot download a kernel, which takes apt. $by_path"
	if [ -z "$(releases "$version")" ] && use_backports; then
		backported=1
		read_lists "$WIDE"
	fi
	release=$(releases "$version" | tail -n 1)
	[ -n "$release" ] || die "neither apt nor Debian 13's backports offer Linux $1 as $flavour. $by_path"

	unpack_packages "$WIDE" root 'linux-(image|binary|base|headers)-' \
		"linux-image-$release" "linux-headers-$release" || die "cannot download Linux $release"
	kbuild=$(private_apt apt-cache depends "linux-headers-$release" | grep -o 'linux-kbuild-.*' || true)
	if [ -n "$kbuild" ]; then
		unpack_packages "$host" root "linux-kbuild-${backported:+|lib|zlib}" "$kbuild" ||
			die "cannot download $kbuild"
	fi

	find root -type f -name 'vmlinuz*' -exec mv {} vmlinuz \;
	build=root/usr/src/linux-headers-$release
	# With a vmlinux there, building a module would need pahole.
	rm -rf root/lib/modules root/usr/lib/modules "$build/vmlinux"
	# Debian's Makefile names its other half by the installed path.
	sed -i --follow-symlinks -E "s|([ =])/usr/src/|\1$PWD/root/usr/src/|" "$build/Makefile"
	ln -s "$build" build

	# A module needs the compiler that built its kernel.
	if [ -n "$backported" ]; then
		make_runnable root
		unpack_compiler "$WIDE" gcc || die "cannot download the compiler of Linux $release"
	elif [ "$WIDE" != "$host" ]; then
		ln -s "$("$here/fetch.sh" "gcc-$WIDE")/compiler" compiler
	fi
	[ ! -e compiler ] ||
		echo "override CROSS_COMPILE = $PWD/compiler/usr/bin/${triplets[$WIDE]}-" >>build/.kernelvariables
}

# Installing a cross compiler would remove gcc-multilib.
fill_gcc()
{
	local triplet=${triplets[$1]} link tool

	{ unpack_compiler "$1" g++ &&
	  unpack_packages "$1" sysroot 'libc6|linux-libc-dev|libgcc-s|libstdc|libjansson|zlib' \
		libc6-dev libstdc++6 libjansson-dev zlib1g-dev; } ||
		die "cannot download a compiler for $1, which takes apt." \
		    "Install one, with zlib and Jansson for $1, and name it: make CC_$1=$triplet-gcc ..."
	find sysroot -lname '/*' | while read -r link; do
		ln -sfn "$PWD/sysroot$(readlink "$link")" "$link"
	done

	mkdir bin
	ln -s "$PWD/compiler/usr/bin/$triplet"-{objcopy,objdump,strip} bin
	for tool in gcc g++; do
		printf '#!/bin/bash\nexec %q --sysroot=%q "$@"\n' \
			"$PWD/compiler/usr/bin/$triplet-$tool" "$PWD/sysroot" >"bin/$triplet-$tool"
		chmod +x "bin/$triplet-$tool"
	done
}

fill_source()
{
	unpack_packages "$host" root linux-source- linux-source-6.12 ||
		die "cannot download linux-source-6.12." \
		    "Install a kernel's source, and give it by path: make KSRC=linux ..."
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
	if unpack_packages "$WIDE" root busybox-static busybox-static; then
		find root -type f -name busybox -path '*/bin/*' -exec mv {} busybox \;
		rm -rf root
	else
		[ "$WIDE" = "$host" ] || die "cannot download busybox for $WIDE"
		cp "$(command -v busybox)" busybox 2>/dev/null || die "busybox is missing: install it"
	fi
}

# Installing the 32-bit packages would add an architecture to this machine, and upgrade much of it.
fill_lua()
{
	local arch lua

	for arch in "$WIDE" "$narrow"; do
		unpack_packages "$arch" root 'lua5.[14]$|luajit$|liblua.*-dev$|libluajit-5.1-2$|libreadline8|libtinfo6' \
			lua5.4 liblua5.4-dev lua5.1 liblua5.1-0-dev luajit libluajit-5.1-dev ||
			die "cannot download Lua. Give a tree like Debian's by path: make LUA_ROOT=dir ..."
		for lua in lua5.4 lua5.1 luajit; do
			cp "root/usr/bin/$lua" "root/usr/bin/${triplets[$arch]}-$lua"
		done
	done
}

fill_doom()
{
	unpack_packages "$host" root 'freedoom$' freedoom || die "cannot download Freedoom, which takes apt"
	mv root/usr/share/games/doom/freedoom1.wad .
	rm -rf root
	unpack_source chocolate-doom source || die "cannot download the source of Chocolate Doom"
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

# fill_debian SUITE PACKAGE...: it has no network later, so it gets all that it needs now.
fill_debian()
{
	[ "$(id -u)" -eq 0 ] || die "debootstrap needs root"
	say "making a Debian system in $PWD"
	/usr/sbin/debootstrap --variant=minbase "$1" root ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >log ||
		die "debootstrap failed: see $PWD/log"
	DEBIAN_FRONTEND=noninteractive LC_ALL=C /usr/sbin/chroot root sh -ec '
		dpkg --add-architecture i386
		apt-get update
		apt-get install -y --no-install-recommends "$@"
		apt-get clean' sh "${@:2}" >>log 2>&1 || die "apt failed in the new system: see $PWD/log"
}

what=${1-}
if [[ $what == *-16k ]]; then
	[ "$WIDE" = arm64 ] || die "only arm64 has 16 KiB pages: add ARCHES='arm64 armhf'"
	what=${what%-16k} suffix=-arm64-16k flavour=arm64-16k
fi

case $what in
[6-9] | [6-9].[0-9] | [6-9].[0-9][0-9])
	cached "linux-$what$suffix" fill_stock "$what"
	;;
newest)
	series=$(cached "series$suffix" fill_series)
	what=$(tail -n 1 "$series/tested")
	cached "linux-$what$suffix" fill_stock "$what"
	;;
series)
	cached "series$suffix" fill_series
	;;
debug)
	[ "$WIDE" = x86_64 ] || die "the debug kernel is for x86-64 only"
	cached "linux-debug-$(cksum <"$here/debug.config" | cut -d' ' -f1)" fill_debug
	;;
debian)
	# shellcheck source=/dev/null
	. /etc/os-release
	cached "debian-$VERSION_ID-guest" fill_debian "$VERSION_CODENAME" systemd-sysv udev dkms \
		linux-image-cloud-amd64 linux-headers-cloud-amd64 libjansson4 \
		zlib1g-dev zlib1g-dev:i386 gcc-multilib g++ pkgconf cmake lua5.4 lua5.1 luajit python3 man-db
	;;
debian-11)
	cached debian-11-build fill_debian bullseye make gcc-multilib zlib1g-dev lib32z1-dev libjansson-dev
	;;
gcc-arm64 | gcc-armhf)
	cached "$what" fill_gcc "${what#gcc-}"
	;;
busybox)
	cached "busybox$suffix" fill_busybox
	;;
lua)
	cached "luas$suffix" fill_lua
	;;
doom)
	cached doom fill_doom
	;;
source)
	cached source-6.12 fill_source
	;;
*)
	die "no kernel '${1-}': choose newest, debug, or a version such as 6.12 or 7"
	;;
esac
