#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# cycles.sh OBJECT...: fail if some of these object files use each other's symbols in a circle.
# Without circles, there is an order in which each file can be read knowing only the earlier ones.

set -euo pipefail
export LC_ALL=C

# Each line is an object file, and another whose symbol it uses.
uses()
{
	nm --portability --print-file-name --extern-only "$@" | awk '
		{ sub(/:$/, "", $1) }
		$3 ~ /^[Uwv]$/ { user[++count] = $1; symbol[count] = $2; next }
		{ home[$2] = $1 }
		END { for (i = 1; i <= count; i++) if (symbol[i] in home) print user[i], home[symbol[i]] }'
}

edges=$(uses "$@")
if ! cycles=$(tsort <<<"$edges" 2>&1 >/dev/null); then
	echo "these lie on a cycle:$(sed -n 's/^tsort: \(.*\.o\)$/ \1/p' <<<"$cycles" | sort -u | tr -d '\n')"
	exit 1
fi
