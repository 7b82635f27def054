#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The public headers mean the same whatever flags, pragmas and macros a program has in force.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/harness.sh"

includes=(-I"$top/userlib/include" -I"$top/uapi")
strict=(-Wall -Wextra -Wshadow -Wundef -Wcast-qual -Wredundant-decls -Werror)

# clang treats several of these flags differently, so it takes part where it is installed.
compilers=("gcc -xc" "gcc -xc++")
if command -v clang >/dev/null; then
	compilers+=("clang -xc")
fi

for header in userlib/include/objzone/*.h linux/objzone.h; do
	echo "#include <${header#userlib/include/}>"
done >"$work/all.h"

# Every constant, size, alignment and offset that the ABI check records, as one array.
gcc -E -P -dD "${includes[@]}" "$work/all.h" | awk -f selftests/abi/layout.awk |
	sed -En 's/_Alignof/__alignof__/; s/^\tprintf\("([^ ]*) [^,]*, (.*)\);$/\2, \/* \1 *\//p' >"$work/facts"

# facts_hold PRELUDE IGNORED FLAG...: they are as with no flags, but for the lines that match IGNORED.
facts_hold()
{
	local compiler width

	{
		echo '#include "all.h"'
		echo 'unsigned long long facts[] = {'
		grep -vE "${2:-^$}" facts
		echo '};'
	} >facts.c
	printf '%b\n' "$1" >prelude.h
	for width in -m64 -m32; do
		gcc "$width" "${includes[@]}" -c facts.c
		objcopy -O binary -j .data facts.o expected
		[ -s expected ]
		for compiler in "${compilers[@]}"; do
			$compiler "$width" "${includes[@]}" "${strict[@]}" "${@:3}" -include prelude.h -c facts.c
			objcopy -O binary -j .data facts.o got
			cmp expected got
		done
	done
}

test_packing_pragmas()
{
	facts_hold '#pragma pack(1)' '' -Wno-pragmas
	facts_hold '#pragma pack(4)' '' -Wno-pragmas
}

test_packing_flags()
{
	facts_hold '' '' -fpack-struct=2
	# With no number, gcc lets no pragma undo it, and aligns every struct of the program to 1.
	facts_hold '' ':align' -fpack-struct
}

test_the_programs_own_pragmas_stay_in_force()
{
	cat >own.c <<-'EOF'
		#pragma pack(2)
		#pragma GCC visibility push(hidden)
		#include "all.h"
		struct own { char c; int i; } own;
		_Static_assert(sizeof(own) == 6, "still packed");
	EOF
	gcc "${includes[@]}" -c own.c
	readelf -sW own.o | grep 'HIDDEN.* own$'
}

test_flags_that_change_the_basic_types()
{
	# No function or struct uses an enum as a type.
	facts_hold '' 'enum ' -fshort-enums -funsigned-char -fshort-wchar -ffast-math -fno-exceptions \
		-D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64
	facts_hold '' ':align' -malign-double
}

test_common_macros()
{
	local name prelude='#define inline do not use\n#define u8 unsigned char\n#define f64 double\n'

	for name in {i,u}{16,32,64} i8 f32 cold pure visibility packed near far slots signals emit \
		interface DEBUG None Status; do
		prelude+="#define $name unsigned int\n"
	done
	for name in min max check verify likely unlikely free L; do
		prelude+="#define $name(...) do not use\n"
	done
	facts_hold "$prelude" 'oz_value\.[iuf][0-9]' -Wno-keyword-macro
	printf '#include "prelude.h"\n#include "all.h"\nu8 still_defined;\n' | gcc "${includes[@]}" -fsyntax-only -xc -
}

# Two files of one plug-in use every macro and inline function, which are not inlined.
test_plug_ins_link_in_every_dialect()
{
	local dialect width

	cat >use.c <<-'EOF'
		#pragma GCC visibility push(hidden)
		#include "all.h"
		#pragma GCC visibility pop
		struct unit { struct oz_proxy proxy; oz_ref foe; oz_handle bag[2]; };
		static const struct oz_field fields[] = {
			OZ_FIELD(struct unit, foe, OZ_REF), OZ_ARRAY(struct unit, bag, OZ_HANDLE)
		};
		int LOAD(struct oz_zone *zone, void **state)
		{
			struct unit *unit = (struct unit *)oz_ptr(zone, oz_handle_of(zone, state));

			oz_proxy_mark(&unit->proxy);
			return oz_proxy_read(0, &unit->proxy, state, 1, 0) ||
			       !OZ_TYPE_REGISTER(zone, "unit", struct unit, 0, fields);
		}
		#ifdef FIRST
		OZ_PLUGIN(LOAD, 0);
		#endif
	EOF
	for width in 64:x86_64 32:i386; do
		for dialect in 'c -std=gnu89' 'c -std=c99 -pedantic' 'c -std=c11 -fgnu89-inline -fvisibility=hidden' \
			'c++ -std=c++11 -pedantic -fno-exceptions -fno-rtti -fvisibility-inlines-hidden'; do
			# shellcheck disable=SC2086
			set -- gcc "-m${width%:*}" -fPIC "${includes[@]}" "${strict[@]}" -c -x $dialect use.c
			"$@" -DLOAD=first -DFIRST -o first.o
			"$@" -DLOAD=second -o second.o
			gcc "-m${width%:*}" -shared -Wl,-z,defs first.o second.o "$built/${width#*:}/libobjzone.so"
			nm -D --defined-only a.out | grep -w oz_plugin_hooks
		done
	done
}

# refuses COMMAND...
refuses()
{
	if "$@" "${includes[@]}" -fsyntax-only all.h 2>output; then
		return 1
	fi
	grep 'calling convention' output
}

test_another_calling_convention_is_refused()
{
	for compiler in "${compilers[@]}"; do
		# shellcheck disable=SC2086
		refuses $compiler -m32 -mrtd
	done
	refuses gcc -xc -m64 -mabi=ms
}

run_tests flags
