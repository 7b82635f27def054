# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Sourced by the scripts beside it.

set -euo pipefail
shopt -s inherit_errexit

# shellcheck disable=SC2034
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
cache=${OBJZONE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/objzone}

# Architectures have the Makefile's names. It exports the two that the guest runs.
host=$(uname -m)
host=${host/aarch64/arm64}
: "${WIDE:=$host}"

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
			rm -rf apt
			touch .complete
		) 9>"$entry.lock"
	fi
	printf '%s\n' "$entry"
}
