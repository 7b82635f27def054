# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Unpacking Debian packages below the current directory, without root and without installing them.

apt_arch=
apt_sources=()

# Runs apt with package lists in the current directory. That needs no root,
# and the system's own lists may name versions that the archive has dropped.
private_apt()
{
	"$1" -qq -o "Dir::State::Lists=$PWD/apt" -o "Dir::Cache=$PWD/apt" \
		-o Dir::State::Status=/dev/null -o "APT::Sandbox::User=$(id -un)" \
		-o "APT::Architecture=$apt_arch" -o "APT::Architectures=$apt_arch" \
		"${apt_sources[@]}" "${@:2}"
}

# read_lists ARCH: from here on, packages are for that architecture.
read_lists()
{
	command -v apt-get >/dev/null || return 1
	[ "$apt_arch" != "${1/x86_64/amd64}" ] || return 0
	apt_arch=${1/x86_64/amd64}
	mkdir -p apt/partial
	private_apt apt-get update
}

# use_suites TYPE SUITE...: turn to those, in the archive that this machine's own Debian comes from.
use_suites()
{
	local archive suite

	read_lists "${host:?}" || return 1
	# shellcheck disable=SC2016
	archive=${DEBIAN_MIRROR:-$(private_apt apt-get indextargets --format '$(REPO_URI)' \
				   'Label: Debian' | sed -n 1p)}
	[ -n "$archive" ] || return 1
	for suite in "${@:2}"; do
		echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main"
	done >suites.list
	apt_sources=(-o "Dir::Etc::SourceList=$PWD/suites.list" -o Dir::Etc::SourceParts=/dev/null)
	apt_arch=
}

use_backports()
{
	use_suites deb trixie trixie-backports
}

# unpack_source PACKAGE DIRECTORY: as Debian 12 has it, so that edits to it always fit.
unpack_source()
{
	use_suites deb-src bookworm && read_lists "${host:?}" &&
		private_apt apt-get source --download-only "$1" && dpkg-source -x "$1"_*.dsc "$2"
}

# unpack_packages ARCH DIRECTORY PATTERN PACKAGE...: of the packages and
# their dependencies, unpack those whose names match PATTERN.
unpack_packages()
{
	local directory=$2 pattern=$3 deb
	local -a packages

	read_lists "$1" || return 1
	mapfile -t packages < <(private_apt apt-cache depends --recurse --important "${@:4}" |
				grep -E "^($pattern)" | grep -v -e '-unsigned$' -e : | sort -u)
	[ ${#packages[@]} -gt 0 ] || return 1
	say "downloading into $PWD: ${packages[*]}"
	private_apt apt-get download "${packages[@]}" || return 1
	mkdir -p "$directory/DEBIAN"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" "$directory" || return 1
		# With these, dpkg-shlibdeps knows a library that is not installed.
		dpkg-deb --info "$deb" symbols >>"$directory/DEBIAN/symbols" 2>/dev/null || true
		rm "$deb"
	done
	# From Debian 13 on, packages have nothing in /lib, and count on this link.
	[ -e "$directory/lib" ] || ln -s usr/lib "$directory/lib"
}

# make_runnable DIRECTORY: put a script in place of each program unpacked there. It runs the
# program with the loader and libraries beside it, which may be newer than this machine's.
make_runnable()
{
	local loader file
	local -a libraries=("$PWD/$1"/{,usr/}lib/"$(uname -m)-linux-gnu")

	loader=$(echo "${libraries[0]}"/ld-linux*)
	find "$PWD/$1" -type f -perm -u+x ! -name '*.so*' ! -name '*.real' | while read -r file; do
		cmp -s -n 4 "$file" "$loader" || continue
		mv "$file" "$file.real"
		printf '#!/bin/bash\nexec %q --library-path %q:%q --argv0 %q %q "$@"\n' \
			"$loader" "${libraries[@]}" "$file" "$file.real" >"$file"
		chmod +x "$file"
	done
}
