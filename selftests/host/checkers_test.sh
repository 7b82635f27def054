#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The real ASan, TSan, Valgrind and gdb, and the tool, on programs that use the ordinary library.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/harness.sh"

source=$top/selftests/checkers/subject.c
export OBJZONE_BACKEND=keeper OBJZONE_DIR=$work/zones PATH=$built/x86_64:$PATH
valgrind=(valgrind --quiet --error-exitcode=9)
# TSan of gcc 12 cannot start under the widest address randomization.
tsan=(setarch -R)

# build NAME ARCH SOURCE FLAG...: once. Without PIE, the sanitizers work whatever the address randomization.
build()
{
	local -a helpers=("$built/$2/obj/selftests/lib/helpers.o" "$built/$2/libobjzone.a")

	[ "$3" = "$source" ] || helpers=(-L"$built/$2" "-Wl,-rpath,$built/$2" -lobjzone)
	[ -e "$1" ] || gcc -g -no-pie -D_GNU_SOURCE -I"$top/userlib/include" -I"$top/uapi" \
		-iquote "$top/selftests/lib" "${@:4}" -o "$1" "$3" "${helpers[@]}" -lz
}

build_all()
{
	build plain x86_64 "$source"
	build plain32 i386 "$source" -m32
	build asan x86_64 "$source" -fsanitize=address
	build asan32 i386 "$source" -m32 -fsanitize=address
	build tsan x86_64 "$source" -fsanitize=thread
	build tsan_inlined x86_64 "$source" -fsanitize=thread -O1 -Wno-tsan
}

line_of()
{
	echo "subject.c:$(grep -n "/\* $1 \*/" "$source" | cut -d: -f1)"
}

is_silent()
{
	timeout 120 "$@" 2>errors || { cat errors; return 1; }
	diff - errors <<<closing
}

# reports SCENE COMMAND...: it fails, and names the line of that scene's bug.
reports()
{
	if timeout 120 "${@:2}" "$1" 96 2>errors; then
		return 1
	fi
	grep -w "$(line_of "$1")" errors
}

test_a_correct_program_gets_no_report()
{
	build_all
	for debug in '' 1; do
		[ -z "$debug" ] || export OBJZONE_DEBUG=1
		is_silent ./plain32 correct
		is_silent ./asan correct
		is_silent ./asan32 correct
		is_silent "${tsan[@]}" ./tsan correct
		is_silent "${tsan[@]}" ./tsan_inlined correct
		is_silent "${valgrind[@]}" ./plain correct
	done
}

test_the_demos_get_no_report()
{
	local example=$top/userlib/examples lua=${LUA_ROOT:-$built/luas-x86_64}/usr
	local market=$built/x86_64/examples/market/host game=("$built/i386/examples/market/front" "$built/market/rules.lua")

	g++ -g -no-pie -fsanitize=thread -I"$top/userlib/include" -I"$lua/include/lua5.4" -I"$lua/include/x86_64-linux-gnu" \
		-o tsan_market "$example/market/host.cpp" "$built"/x86_64/libobjzone{-lua,}.a \
		"$lua/lib/x86_64-linux-gnu/liblua5.4.a" -lz
	build battle_host x86_64 "$example/battle_host.c" -fsanitize=address
	build battle_front i386 "$example/battle_front.c" -m32 -fsanitize=address
	set +x
	for debug in 0 1; do
		export OBJZONE_DEBUG=$debug
		"${tsan[@]}" ./tsan_market "${game[@]}" market.ozs
		"${valgrind[@]}" "$market" "${game[@]}" market.ozs
		./battle_front ./battle_host
	done 2>errors
	diff /dev/null errors
}

test_planted_bugs_are_reported_at_their_lines()
{
	build_all
	reports race "${tsan[@]}" ./tsan
	export OBJZONE_DEBUG=1
	for scene in use-after-free overrun; do
		reports "$scene" ./asan
		reports "$scene" ./asan32
		reports "$scene" "${valgrind[@]}" ./plain
	done
}

# names WORDS ARGUMENT...: they are said before the zone closes, and by the library only once.
names()
{
	./plain32 "${@:2}" >output 2>&1
	sed '/^closing/q' output | grep "$1"
}

test_with_no_checker_a_stray_write_is_named()
{
	build_all
	export OBJZONE_DEBUG=1
	for size in 100 96 40000; do
		for when in free check elsewhere; do
			names "overrun: byte $size of object 0x" overrun "$size" "$when"
		done
	done
	names overrun overrun 100 free
	[ "$(grep -c overrun output)" = 1 ]
	names 'write after free: byte 7 of object 0x' use-after-free 100 check
	./plain use-after-free 100 2>&1 | grep '^objzone: write after free'
	OBJZONE_DEBUG=0 is_silent ./plain overrun 100 free
}

test_leaks_are_listed_by_type_and_size()
{
	build_all
	./plain32 leak | sed 's/: 0x.*//' | diff - <(printf '%s\n' '1 of guild, 64 bytes each' \
		'2 of plain bytes, 40 bytes each' '1 of (container storage), 32 bytes each' '1 of item, 24 bytes each' \
		'Leaked: 5 objects, of 200 B.')
	# In a save, nobody owns the object that main() makes, nor the one that leads to another.
	# Storage that no container has is not saved.
	[ "$(objzone leaks ./save --json | jq '[.leaks[].handles[]] | length')" = 7 ]
	objzone leaks "$top/selftests/saves/v2.ozs" >output || grep '^2 of plain bytes, 100 bytes each' output
}

test_gdb_prints_objects_and_containers()
{
	local item='{id = 1, name = "\u0001", marks = {1}}' program

	build_all
	for program in plain plain32; do
		gdb -nx -batch -x "$top/userlib/install/objzone-gdb.py" -ex "break $(line_of show)" -ex 'run show' \
			-ex 'print handle' -ex 'print ref' -ex 'print stale' -ex 'print guild->dues' -ex 'print unit' -ex continue "./$program" >output
		[ "$(grep -cF '(guild) {motto = "iron\u0000will", ranks = {1}, dues = {["smith1"] = 1}, '"stock = {[-1] = $item}, bag = {$item}, banner = {id = 7," output)" = 2 ]
		grep -E '^[$]3 = 0x[0-9a-f]+ \(freed\)$' output
		grep -Fx "\$4 = {[\"smith1\"] = 1}" output
		grep -F 'job = CLERIC, command = GUARD, state = WET|COLD, level = 17, mood = -2, is_seen = true, to = {x = 3, y = 4}' output
		grep -F 'grid = {{0, 0, 0}, {0, 0, 6}}, bounty = 50,' output
		grep -F 'rows = {{THIEF}}, seen = {[{x = ' output | grep -F '[{x = 19, y = -1}] = 19'
	done
}

test_gdb_knows_the_cxx_types_in_a_stripped_library()
{
	mkdir stripped
	strip -o stripped/libobjzone.so.2 "$built/x86_64/libobjzone.so.2"
	g++ -g -std=c++17 -I"$top/userlib/include" -o guild "$built/manual/guild.cpp" stripped/libobjzone.so.2
	LD_LIBRARY_PATH=stripped gdb -nx -batch -x "$top/userlib/install/objzone-gdb.py" \
		-ex "break guild.cpp:$(grep -n 'for (auto' "$built/manual/guild.cpp" | cut -d: -f1)" -ex run \
		-ex 'print *guild' ./guild >output
	grep -F 'bag = {{weight = 12, name = "anvil"}}, dues = {["smith"] = 3}, ally = 0x' output
}

run_tests checkers
