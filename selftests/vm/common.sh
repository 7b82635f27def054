# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Sourced by the scripts beside it.

set -euo pipefail

# shellcheck disable=SC2034
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
cache=${OBJZONE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/objzone}
apt_options=()

say()
{
	printf 'objzone: %s\n' "$*" >&2
}

die()
{
	say "$*"
	exit 1
}

# cached NAME FILL...: print the cache entry's path, first running FILL in it
# if it is not complete. The lock lets parallel builds share one cache.
cached()
{
	local entry=$cache/$1

	shift
	if [ ! -e "$entry/.complete" ]; then
		mkdir -p "$cache"
		(
			flock 9
			[ ! -e "$entry/.complete" ] || exit 0
			rm -rf "$entry"
			mkdir "$entry"
			cd "$entry"
			"$@" >&2
			touch .complete
		) 9>"$entry.lock"
	fi
	printf '%s\n' "$entry"
}

# Runs apt with package lists in the current directory. That needs no root,
# and the system's own lists may name versions that the archive has dropped.
private_apt()
{
	local tool=$1

	shift
	"$tool" -qq -o "Dir::State::Lists=$PWD/apt" -o "Dir::Cache=$PWD/apt" \
		-o "APT::Sandbox::User=$(id -un)" "${apt_options[@]}" "$@"
}

# unpack_packages PATTERN PACKAGE...: unpack into ./root, without installing
# them, the packages and those of their dependencies that match PATTERN.
unpack_packages()
{
	local pattern=$1 deb
	local -a packages

	shift
	command -v apt-get >/dev/null || return 1
	mkdir -p apt/partial
	private_apt apt-get update || return 1
	mapfile -t packages < <(private_apt apt-cache depends --recurse --important "$@" |
				grep -E "^($pattern)" | grep -v -e '-unsigned$' -e : | sort -u)
	[ ${#packages[@]} -gt 0 ] || return 1
	say "downloading into $PWD: ${packages[*]}"
	private_apt apt-get download "${packages[@]}" || return 1
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" root || return 1
	done
	rm -rf apt ./*.deb
}
