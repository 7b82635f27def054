#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# make install, and building the manual's programs against the result. No module is loaded.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/harness.sh"
unset MAKEFLAGS MAKELEVEL PREFIX DESTDIR

make_at_top()
{
	make -s -C "$top" "$@"
}

# enter DIRECTORY: a new one, with the examples in it.
enter()
{
	cp -r "$built/manual" "$1"
	cd "$1" || return
}

# A zone that is kept ends when the scratch directory is deleted.
on_keeper()
{
	OBJZONE_DIR=$PWD/zones OBJZONE_BACKEND=keeper "$@"
}

# is_linked PROGRAM WIDTH PREFIX
is_linked()
{
	readelf -h "$1" | grep "Class: *ELF$2"
	ldd "$1" | grep -F "libobjzone.so.2 => $3/lib"
}

test_pkg_config_serves_both_widths()
{
	make_at_top install PREFIX="$work/prefix/"
	enter pkg-config
	for libdir in lib lib32; do
		for script in *-build.sh; do
			PKG_CONFIG_PATH=$work/prefix/$libdir/pkgconfig sh -e "$script"
		done
		is_linked hello32 32 "$work/prefix"
		is_linked hello64 64 "$work/prefix"
	done
	PATH=$work/prefix/bin:$PATH on_keeper sh -e hello-run.sh | diff hello-run.out -

	read -ra flags < <(PKG_CONFIG_PATH=$work/prefix/lib32/pkgconfig \
			   pkg-config --static --cflags --libs objzone)
	cc -m32 -static hello.c "${flags[@]}"
	on_keeper ./a.out | grep 'visit 1'
}

test_a_game_ships_the_library_and_the_keeper()
{
	make_at_top install PREFIX="$work/prefix"
	enter shipped
	mkdir -p 'my game/lib/x'
	cp "$work/prefix/lib/libobjzone.so.2" "$work/prefix/bin/objzone-keeper" 'my game/lib/x'
	sed 's|struct oz_zone \*zone = |&chdir("/") ? NULL : |' hello.c >wander.c
	cc -include unistd.h -o 'my game/game' wander.c -I"$work/prefix/include" -L"$work/prefix/lib" -lobjzone
	cd 'my game' || return
	LD_LIBRARY_PATH=lib/x PATH=/nowhere on_keeper ./game | grep 'visit 1'

	rm -r zones
	chmod -x lib/x/objzone-keeper
	[ -e /usr/local/bin/objzone-keeper ] ||
		(LD_LIBRARY_PATH=lib/x PATH=/nowhere on_keeper ./game 2>&1 || :) | grep 'x/objzone-keeper is not executable'
}

# It turns vfork() into fork(), and keeps its own record of signal handlers.
test_a_program_with_thread_sanitizer_starts_a_keeper()
{
	make_at_top install PREFIX="$work/prefix"
	enter sanitized
	cc -fsanitize=thread hello.c -I"$work/prefix/include" "$work/prefix/lib/libobjzone.a" -lz
	on_keeper timeout -s KILL 60 setarch -R ./a.out | grep 'visit 1'
}

test_a_prefix_with_awkward_characters()
{
	local prefix="$work/Zoë's & co"

	make_at_top install PREFIX="$prefix"
	enter awkward
	eval "cc hello.c $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs objzone)"
	is_linked a.out 64 "$prefix"
	on_keeper ./a.out | grep 'visit 1'
	cc hello.c -I"$prefix/include" "$prefix/lib/libobjzone.a" -lz
	on_keeper ./a.out | grep 'visit 2'
}

test_settings_that_cannot_work_are_refused()
{
	for setting in PREFIX=relative PREFIX=/a,b LIBDIR_i386=lib LIBDIR_x86_64=/lib64 ARCHES=amd64; do
		make_at_top install DESTDIR="$work/refused" "$setting" 2>&1 |
			grep -E '^objzone: |ARCHES takes'
		[ ! -e refused ]
	done
}

test_cmake_finds_the_width_in_a_moved_tree()
{
	make_at_top install DESTDIR="$work/a stage" PREFIX=/opt/zone LUA=1
	enter cmake
	printf '#include <objzone/lua.h>\nvoid *entry = luaopen_objzone;\n' >script.c
	cat >>CMakeLists.txt <<-'END'
		add_executable(vm vm.c)
		target_link_libraries(vm objzone::static)
		add_library(script MODULE script.c)
		target_link_libraries(script objzone::lua)
		add_library(script5.1 MODULE script.c)
		target_link_libraries(script5.1 objzone::lua5.1)
	END
	for width in 32 64; do
		cmake -B "$width" -DCMAKE_C_FLAGS="-m$width" -DCMAKE_PREFIX_PATH="$work/a stage/opt/zone"
		cmake --build "$width"
		is_linked "$width/hello" "$width" "$work/a stage/opt/zone"
		nm -D "$width/libscript.so" | grep -w lua_pcallk
		nm -D "$width/libscript5.1.so" | grep -w lua_pcall
		on_keeper "$width/hello"
		on_keeper "$work/a stage/opt/zone/bin/objzone" rm hello
	done

	rm -r "$work/a stage/opt/zone/lib32"
	cmake -B 32 2>&1 | grep 'not installed for this width'
	# The manual of release 1.1 asked for 1.0.
	sed -i 's/(objzone [0-9.]* /(objzone 1.0 /' CMakeLists.txt
	grep -F 'find_package(objzone 1.0 REQUIRED)' CMakeLists.txt
	cmake --build 64
	sed -i 's/objzone 1.0/objzone 99/' CMakeLists.txt
	cmake -B 64 2>&1 | grep 'requested version "99"'
}

test_the_sample_game_builds_with_the_installed_package()
{
	local lua=${LUA_ROOT:-$built/luas-x86_64}/usr

	make_at_top install PREFIX="$work/game" LUA=1
	cp -r "$top/userlib/examples/market" market
	cd market || return
	export CMAKE_PREFIX_PATH=$work/game
	cmake -B 32 -DCMAKE_CXX_FLAGS=-m32
	cmake -B 64 -DLUA_INCLUDE_DIR="$lua/include/lua5.4" -DCMAKE_CXX_FLAGS="-I$lua/include/x86_64-linux-gnu" \
		-DLUA_LIBRARY="$lua/lib/x86_64-linux-gnu/liblua5.4.a"
	cmake --build 32 -j
	cmake --build 64 -j
	on_keeper 64/host 32/front rules.lua market.ozs
	on_keeper 64/host-patched 32/front-patched rules.lua market.ozs
}

test_uninstall_takes_ours_and_leaves_the_rest()
{
	mkdir -p staged/usr/include
	touch staged/usr/include/theirs.h
	make_at_top install DESTDIR="$work/staged" PREFIX=/usr LUA=1
	ls staged/usr/lib32/lua/5.4/objzone.so staged/usr/src/objzone-*/dkms.conf
	[ "$(grep -rlI "$work" staged | wc -l)" = 0 ]
	ldd staged/usr/lib32/lua/5.4/objzone.so | grep "libobjzone.so.2 => $work/staged/usr/lib32/"
	make_at_top uninstall DESTDIR="$work/staged" PREFIX=/usr ARCHES=i386
	ls staged/usr/include/objzone.h
	make_at_top uninstall DESTDIR="$work/staged" PREFIX=/usr
	[ "$(find staged ! -type d -o -name '*objzone*')" = staged/usr/include/theirs.h ]
}

test_two_files_of_gnu_c89_link()
{
	echo '#include <objzone/proxy.h>' | tee one.c >two.c
	echo 'int main(void) { struct oz_proxy p = { 0 }; oz_proxy_mark(&p); return !p.changes; }' >>two.c
	cc -std=gnu89 -I"$top/userlib/include" one.c two.c "$built/x86_64/libobjzone.a" -lz
	./a.out
}

test_every_fragment_of_the_manual_is_in_a_test()
{
	for fragment in "$built"/manual/*.[0-9]; do
		grep -qF "#include \"manual/${fragment##*/}\"" "$top/selftests/examples/manual_test.c"
	done
}

run_tests install
