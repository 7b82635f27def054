#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# abi.sh check: fail unless the build has exactly the ABI that is recorded here.
# abi.sh record: record its additions. This too fails on a change or a removal.

# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/../vm/common.sh"

export LC_ALL=C
records=selftests/abi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

includes=(-Iuserlib/include)
for header in userlib/include/objzone/*.h uapi/linux/objzone.h; do
	includes+=(-include "$header")
done

# A line for each fact: its name, then its value in 64 and in 32 bits, or its text.
describe_layout()
{
	local width

	gcc -E -P -dD "${includes[@]}" -x c /dev/null >"$work/headers"
	awk -f $records/layout.awk "$work/headers" >"$work/layout.c"
	for width in 64 32; do
		gcc "-m$width" "${includes[@]}" -o "$work/layout" "$work/layout.c"
		"$work/layout" | sort >"$work/$width"
	done
	{
		join "$work/64" "$work/32"
		awk -f $records/text.awk "$work/headers"
		# So that a released version gains no function. The one after OZ_VERSION still may.
		nm -D --defined-only "$BUILD/x86_64/libobjzone.so" |
			awk -F '@@OBJZONE_' -v released="$(sed -n 's/^#define OZ_VERSION "\(.*\)\..*/\1/p' "$work/headers")" '
				NF == 2 && $2 <= released { count[$2]++ }
				END { for (node in count) print "OBJZONE_" node ":functions", count[node] }'
	} | sort >"$work/layout.txt"
}

# check_exports ARCH
check_exports()
{
	local library=$BUILD/$1/libobjzone

	readelf -sW "$library.a" | awk '$5 == "GLOBAL" && $6 == "DEFAULT" && $7 != "UND" { print $8 }' |
		sort >"$work/public"
	nm -D --defined-only "$library.so" | sed -n 's/.* [BT] \(.*\)@@.*/\1/p' | sort |
		diff "$work/public" - || die "userlib/libobjzone.map must list the OZ_API functions"
}

describe_layout
check_exports x86_64
check_exports i386

# The library owns these structs, and may lengthen them.
comm -23 $records/layout.txt "$work/layout.txt" |
	{ ! grep -vE '^oz_(type_info|symbol_info|peer_event):size '; } ||
	die "the facts above no longer hold, which breaks released programs"

if [ "$1" = record ]; then
	cp "$work/layout.txt" $records
elif ! diff $records/layout.txt "$work/layout.txt"; then
	die "the ABI has grown: run 'make abi-record'"
fi
