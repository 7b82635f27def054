#!/bin/bash
# SPDX-License-Identifier: MIT
#
# build.sh SOURCE LIBRARY OUT: build Chocolate Doom from SOURCE as OUT/stock, port it to the static
# LIBRARY, and build that as OUT/port. OUT/port-2 differs from it only in where its code lies.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
source=$(realpath "$1") library=$(realpath "$2") out=$(realpath -m "$3")
tree=$out/tree

# edit FILE SED-COMMAND: it has to change the file.
edit()
{
	sed -i.before -E "$2" "$tree/src/$1"
	! cmp -s "$tree/src/$1"{.before,} || { echo "$0: '$2' does not fit $1" >&2 && exit 1; }
	rm "$tree/src/$1.before"
}

port()
{
	cp "$here"/{z_zone.c,world.h} "$tree/src"
	edit z_zone.h '/^#include <stdio.h>/a #include "world.h"'
	edit doom/d_main.c '/^ +D_RunFrame\(\);/a world_frame();'
	edit doom/p_mobj.c 's/Z_Malloc *\(sizeof\(\*mobj\).*\)/world_new_mobj()/'
	edit doom/p_setup.c '/rejectmatrix/s/W_CacheLumpNum/world_load_lump/'
	edit doom/g_game.c '/demobuffer/s/W_CacheLumpNum/world_load_lump/'
	edit doom/g_game.c 's/W_ReleaseLumpName\(defdemoname\)/Z_Free(demobuffer)/'
}

# build NAME LINKER-FLAGS
build()
{
	cmake -S "$tree" -B "$out/cmake" -DENABLE_SDL2_{MIXER,NET}=Off -DCMAKE_DISABLE_FIND_PACKAGE_{PNG,samplerate}=On \
		-DCMAKE_C_FLAGS="-O2 -w -fno-pie -fdata-sections -I$tree/src -I$here/../../include" -DCMAKE_EXE_LINKER_FLAGS=-no-pie \
		-DCMAKE_C_STANDARD_LIBRARIES="$out/trace.o -Wl,--wrap=G_Ticker,--build-id $2" >>"$out/log" 2>&1
	cc -O2 -Wall -Werror -fno-pie -I"$tree/src" -I"$out/cmake" -c -o "$out/trace.o" "$here/trace.c"
	MAKEFLAGS='' cmake --build "$out/cmake" -j "$(nproc)" --target chocolate-doom >>"$out/log" 2>&1
	mv "$out/cmake/src/chocolate-doom" "$out/$1"
}

trap 'echo "$0: see $out/log" >&2' ERR
set -E
rm -rf "$out"
mkdir -p "$out"
cp -r "$source" "$tree"
build stock ''

port
diff -r -x z_zone.c -x world.h "$source" "$tree" | grep -c '^>' >"$out/changed-lines" || true
build port-2 "-Wl,-T,$here/globals.ld,--gc-sections $library -lz"
build port "-Wl,-T,$here/globals.ld $library -lz"
