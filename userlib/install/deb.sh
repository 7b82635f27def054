#!/bin/bash
# SPDX-License-Identifier: MIT
#
# deb.sh OUT: build the packages for amd64, and the libraries' for i386, into OUT.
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

# build OPTION...
build()
{
	# The gcc that builds for -m32 is no cross-compiler to dpkg, and Lua need not be installed.
	(cd "$work/objzone" &&
	 env -u MAKEFLAGS -u MAKELEVEL -u BUILD LUA_ROOT="$work/lua" \
		DEB_BUILD_OPTIONS="noautodbgsym ${DEB_BUILD_OPTIONS-}" \
		dpkg-buildpackage --no-sign --no-check-builddeps "$@") >"$work/log" 2>&1 ||
		{ cat "$work/log" >&2; exit 1; }
}

echo 'objzone: building the packages for amd64 and i386' >&2
build --build=full
build --build=any --host-arch=i386

mkdir -p "$out"
rm -f "$out"/*objzone*
find "$work" -maxdepth 1 -name '*objzone*_*' -exec cp -t "$out" {} +
ls -1 "$out"/*.deb
