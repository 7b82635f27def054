#!/bin/bash
# SPDX-License-Identifier: MIT
#
# deb.sh OUT: build the packages for $WIDE, and the libraries' for $NARROW, into OUT.
# debhelper writes into the tree and beside it, so it works on a copy.

set -euo pipefail
umask 022

out=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/objzone"
cp -r Kbuild Makefile README.md LICENSE.* debian kmod uapi userlib selftests Documentation \
	"$work/objzone"
# make cannot take every path.
ln -s "$LUA_ROOT" "$work/lua"

# build ARCH WHAT
build()
{
	local compiler=$BUILD/gcc-$1 path=$PATH sysroot=

	if [ -e "$compiler" ]; then
		ln -s "$(realpath "$compiler")" "$work/$1"
		path=$work/$1/bin:$PATH sysroot=$work/$1/sysroot
	fi
	echo "objzone: building the packages for ${1/x86_64/amd64}" >&2
	# dpkg cannot see what was unpacked, and takes the gcc that builds for -m32 for no cross compiler.
	(cd "$work/objzone" &&
	 env -u MAKEFLAGS -u MAKELEVEL -u BUILD LUA_ROOT="$work/lua" PATH="$path" SYSROOT="$sysroot" \
		DEB_BUILD_OPTIONS="noautodbgsym ${DEB_BUILD_OPTIONS-}" \
		dpkg-buildpackage --no-sign --no-check-builddeps --build="$2" \
			--host-arch="${1/x86_64/amd64}") >"$work/log" 2>&1 ||
		{ cat "$work/log" >&2; exit 1; }
}

build "$WIDE" full
build "$NARROW" any

mkdir -p "$out"
rm -f "$out"/*objzone*
find "$work" -maxdepth 1 -name '*objzone*_*' -exec cp -t "$out" {} +
ls -1 "$out"/*.deb
