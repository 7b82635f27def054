#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# build.sh OUT KSRC LUA_ROOT: build release 1.0 by its own Makefile, and leave in OUT/old what
# its guest had. Its programs are linked to the shared library, so that guest.sh can exchange that.

# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/../vm/common.sh"

out=$(realpath -m "$1")
source=$out/source
settings=(BUILD=build "KSRC=$(realpath "$2")" "LUA_ROOT=$(realpath "$3")")
kdir=$(selftests/vm/fetch.sh "$KERNEL")/build

unset MAKEFLAGS MAKELEVEL
old_make()
{
	make -s -j"$(nproc)" -C "$source" "${settings[@]}" "$@" >/dev/null
}

if [ ! -e "$out/built" ]; then
	rm -rf "$out"
	selftests/release/unpack.sh "$source"

	# shellcheck disable=SC2016
	read -ra files < <(make -s -C "$source" "${settings[@]}" --eval 'files: ; @echo $(TEST_GEN_PROGS) $(TEST_GEN_FILES)' files)
	old_make build/{x86_64,i386}/{libobjzone.so,libobjzone.a,selftests/{embedded,static_plugin}.so} build/x86_64/objzone
	# The linker goes by a file's contents, and not by its name.
	for arch in x86_64 i386; do
		cp -p "$source/build/$arch"/libobjzone.{a,static}
		cp "$source/build/$arch"/libobjzone.{so.1,a}
		touch -r "$source/build/$arch"/libobjzone.{static,a}
	done
	old_make "${files[@]/#/build/}"
	mkdir "$out/old"
	(cd "$source/build" && cp -RL --parents -t "$out/old" "${files[@]}" x86_64/objzone {x86_64,i386}/libobjzone.so.1)
	touch "$out/built"
fi

for width in 32 64; do
	arch=$([ $width = 32 ] && echo i386 || echo x86_64)
	gcc -m$width -O2 -I"$source/userlib/include" -o "$out/old/neighbour$width" selftests/release/neighbour.c \
		"$source/build/$arch/libobjzone.static" -lz
done
"$source/selftests/vm/module.sh" "$kdir" "$out/kmod"
strip --strip-debug -o "$out/old/objzone.ko" "$out/kmod/objzone.ko"
