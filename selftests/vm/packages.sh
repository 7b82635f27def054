#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# packages.sh GROUP...: install what the groups need and this machine lacks.
# Without apt, list it.

# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/common.sh"

missing=()

# need PACKAGE PROBE...
need()
{
	local package=$1

	shift
	"$@" >/dev/null 2>&1 || missing+=("$package")
}

# What builds for armhf is unpacked by fetch.sh.
need_on_x86()
{
	[ "$WIDE" != x86_64 ] || need "$@"
}

program()
{
	command -v "$1"
}

# links COMPILER LANGUAGE HEADER FLAG...
links()
{
	echo 'int main(void) { return 0; }' | "$1" -x "$2" -include "$3" -o /dev/null - "${@:4}"
}

header()
{
	[ -e "/usr/include/$1" ]
}

need_cxx()
{
	need g++ program g++
	need_on_x86 g++-multilib links g++ c++ cstddef -m32
}

for group in "$@"; do
	case $group in
	build)
		need gcc program gcc
		need_on_x86 gcc-multilib links gcc c errno.h -m32
		need_on_x86 lib32z1-dev links gcc c zlib.h -m32 -lz
		need libjansson-dev header jansson.h
		need zlib1g-dev header zlib.h
		;;
	vm)
		need_on_x86 qemu-system-x86 program qemu-system-x86_64
		[ "$WIDE" != arm64 ] || need qemu-system-arm program qemu-system-aarch64
		# For the kernel's objtool.
		need libelf-dev header libelf.h
		;;
	c++)
		need_cxx
		;;
	test)
		need_cxx
		need clang program clang++
		need cmake program cmake
		need gdb program gdb
		need jq program jq
		need libclang-rt-dev links clang c stddef.h -fsanitize=fuzzer-no-link,address
		need libxml2-utils program xmllint
		need pkgconf program pkg-config
		need spin program spin
		need valgrind program valgrind
		need xz-utils program xz
		;;
	python)
		need python3-dev compgen -G '/usr/include/python3*/Python.h'
		need python3-numpy test -d /usr/lib/python3/dist-packages/numpy
		;;
	wheel)
		need git program git
		need python3-pip /usr/bin/python3 -m pip --version
		need python3-setuptools /usr/bin/python3 -c 'import setuptools'
		need python3-wheel /usr/bin/python3 -c 'import wheel'
		;;
	windows)
		need g++-mingw-w64-i686-win32 program i686-w64-mingw32-g++
		need g++-mingw-w64-x86-64-win32 program x86_64-w64-mingw32-g++
		need libz-mingw-w64-dev test -e /usr/i686-w64-mingw32/lib/libz.a
		;;
	wine)
		need wine program wine
		need wine64 test -e /usr/lib/x86_64-linux-gnu/wine/x86_64-windows
		need wine32:i386 test -e /usr/lib/i386-linux-gnu/wine/i386-windows
		;;
	bench)
		need libboost-dev header boost/interprocess/managed_shared_memory.hpp
		need libmimalloc-dev header mimalloc.h
		;;
	lint)
		need clang-19 program clang++-19
		need clang-tidy program clang-tidy
		need groff-base program groff
		need lua-check program luacheck
		need mypy program mypy
		need perl program perl
		need python3-flake8 /usr/bin/python3 -m flake8 --version
		need shellcheck program shellcheck
		need python3-typeshed test -d /usr/lib/python3/dist-packages/docutils-stubs
		need sparse program sparse
		;;
	docs)
		need perl program perl
		need python3-sphinx program sphinx-build
		need xz-utils program xz
		;;
	deb)
		need_on_x86 binutils-i686-linux-gnu program i686-linux-gnu-strip
		need build-essential program dpkg-buildpackage
		need debhelper program dh
		need dh-dkms program dh_dkms
		need dh-python program dh_python3
		;;
	deb-test)
		need debootstrap test -x /usr/sbin/debootstrap
		need e2fsprogs test -x /sbin/mke2fs
		need lintian program lintian
		;;
	systems)
		need debootstrap test -x /usr/sbin/debootstrap
		need qemu-user program qemu-x86_64
		;;
	doom)
		need cmake program cmake
		need dpkg-dev program dpkg-source
		need libsdl2-dev header SDL2/SDL.h
		need libsdl2-mixer-dev header SDL2/SDL_mixer.h
		;;
	debug)
		need bc program bc
		need bison program bison
		need flex program flex
		;;
	*)
		die "no package group '$group'"
		;;
	esac
done

[ ${#missing[@]} -gt 0 ] || exit 0
command -v apt-get >/dev/null ||
	die "install this distribution's equivalents of Debian's: ${missing[*]}"

as_root=(env DEBIAN_FRONTEND=noninteractive)
if [ "$(id -u)" -ne 0 ]; then
	command -v sudo >/dev/null ||
		die "run as root: apt-get install --no-install-recommends ${missing[*]}"
	as_root=(sudo "${as_root[@]}")
fi

say "about to install with apt-get: ${missing[*]}"
if [ -t 0 ]; then
	read -r -p "Go on? [Y/n] " answer
	[[ $answer =~ ^([Yy].*)?$ ]] || die "nothing was installed"
fi
[[ ${missing[*]} != *:i386* ]] || "${as_root[@]}" dpkg --add-architecture i386
"${as_root[@]}" apt-get -qq update
"${as_root[@]}" apt-get -qq install --no-install-recommends --no-remove "${missing[@]}"
