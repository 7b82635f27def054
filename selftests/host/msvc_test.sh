#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The C headers under clang's MSVC targets, against the layouts that are recorded for Linux.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/harness.sh"

# program WIDTH: one that compiles only if each size, alignment and offset is as recorded.
program()
{
	local header

	for header in "$top"/userlib/include/objzone/*.h; do
		[[ $header == */lua.h ]] || echo "#include <objzone/${header##*/}>"
	done
	awk -v column=$(($1 == 64 ? 2 : 3)) '
		function same(expression) { printf "typedef char fact%d[%s == %s ? 1 : -1];\n", NR, expression, $column }
		{ split($1, part, /[.:]/); type = (part[1] ~ /^oz_(value|scalar_as)$/ ? "union " : "struct ") part[1] }
		/^oz_(kind|form|role|backend_reason|block_status|peer_kind):/ { next }
		# These are results, and never in a zone. 32-bit Linux aligns their 64-bit members to only 4 bytes.
		/^oz_(stat|pool_stat|view_stat|stub_info|zone_info):align/ { next }
		/^oz_[a-z0-9_]+:size/ { same("sizeof(" type ")") }
		/^oz_[a-z0-9_]+:align/ { same("__alignof(" type ")") }
		/^oz_[a-z0-9_.]+:offset/ { same("offsetof(" type ", " part[2] ")") }
	' "$top/selftests/abi/layout.txt"
	echo 'int use(struct oz_zone *zone, struct oz_port *port, struct oz_vec3 *copy);'
	echo 'int use(struct oz_zone *zone, struct oz_port *port, struct oz_vec3 *copy) {'
	echo '	static const struct oz_field fields[] = { OZ_FIELD(struct oz_vec3, x, OZ_FLOAT) };'
	echo '	return !OZ_TYPE_REGISTER(zone, "v", struct oz_vec3, 0, fields) || oz_errno == EHOSTDOWN ||'
	echo '	       oz_proxy_read(port, (struct oz_proxy *)oz_ptr(zone, 1), copy, sizeof(*copy), 0); }'
}

# compiles PRELUDE
compiles()
{
	# No Windows SDK is here, and only runtime.h needs any of it.
	: >errno.h
	echo "$1" >prelude.h
	for width in 32 64; do
		program "$width" >program.c
		[ "$(grep -c fact program.c)" -gt 150 ]
		for language in c c++; do
			clang "--target=$([ "$width" = 32 ] && echo i686 || echo x86_64)-pc-windows-msvc" -x "$language" \
				-ffreestanding -Wall -Wextra -Werror -I. -I"$top/userlib/include" -include prelude.h -c program.c
		done
	done
}

test_layouts_are_those_of_linux()
{
	compiles ''
}

# This is the nearest to Microsoft's compiler that can be had here.
test_no_gnu_extension_is_needed()
{
	compiles '#include <stddef.h>
#include <stdint.h>
#undef __clang__
#pragma GCC poison __attribute__ __extension__ __inline__ __builtin_expect __builtin_memcpy
#pragma GCC poison __builtin_snprintf __atomic_load_n __atomic_fetch_add __atomic_thread_fence'
}

run_tests msvc
