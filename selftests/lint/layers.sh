#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# layers.sh DIRECTORY: check the library's object files, which lie in a folder per layer below
# DIRECTORY, each with the compiler's list of its headers. It is a fault if one of them
#
#  - uses a symbol or a header of a later layer, or
#  - asks something of the operating system without being one of the files that a port replaces.

set -euo pipefail
export LC_ALL=C
rules=$(dirname "$(realpath "$0")")/layers.awk
cd "$1"

mapfile -t objects < <(find . -name '*.o' -printf '%P\n' | sort)
{
	nm --portability --print-file-name --extern-only "${objects[@]}"
	for object in "${objects[@]}"; do
		sed -n "s|^userlib/src/\(.*\.h\):\$|$object: \1 include|p" "${object%.o}.d"
	done
} | awk -f "$rules"
