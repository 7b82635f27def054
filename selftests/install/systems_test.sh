#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Other systems that games run on: an old distribution, a build with LTO, and an emulator.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/../host/harness.sh"

export OBJZONE_BACKEND=keeper

# wrap SCRIPT COMMAND...: a keeper gets no environment, so it takes a script to run one in another way.
wrap()
{
	printf '#!/bin/sh\nexec %s "$@"\n' "${*:2}" >"$1"
	chmod +x "$1"
}

# visit_thrice FIRST SECOND: each is a command that runs the manual's first program. The zone
# goes from one to the other through a successor of its keeper, and then through its file.
visit_thrice()
{
	local keeper

	OBJZONE_DIR=$(mktemp -d "$work/zones.XXXXXX")
	export OBJZONE_DIR
	$1 | grep "visit 1 "
	keeper=$(/usr/bin/python3 -c 'import socket, struct, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
    link.connect(sys.argv[1])
    print(struct.unpack("iii", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])' "$OBJZONE_DIR"/*)
	kill -KILL "$keeper"
	$2 | grep "visit 2 "
	while [ -n "$(ls "$OBJZONE_DIR")" ]; do
		sleep 0.1
	done
	$1 | grep "visit 3 "
}

test_debian_11_builds_it_and_runs_it()
{
	local system tree wide narrow

	system=$("$top/selftests/vm/fetch.sh" debian-11)/root
	tree=$(mktemp -d "$system/tmp/objzone.XXXXXX")
	# shellcheck disable=SC2064
	trap "rm -rf '$tree'" EXIT
	cp -r "$top"/{Makefile,Documentation,kmod,uapi,userlib,selftests} "$built/manual/hello.c" "$tree"
	env -i PATH=/usr/bin:/bin /usr/sbin/chroot "$system" sh -ec "cd ${tree#"$system"}
		make -j$(nproc) WERROR=1 build/x86_64/objzone build/x86_64/objzone-keeper build/i386/libobjzone.so.2
		cc -Iuserlib/include -o hello64 hello.c build/x86_64/libobjzone.a -pthread -ldl -lz
		cc -m32 -Iuserlib/include -o hello32 hello.c build/i386/libobjzone.so.2"

	wide="$system/lib/x86_64-linux-gnu/ld-2.31.so --library-path $system/lib/x86_64-linux-gnu"
	narrow="$system/lib32/ld-2.31.so --library-path $system/lib32:$system/usr/lib32:$tree/build/i386"
	wrap old-keeper "$wide" "$tree/build/x86_64/objzone-keeper"
	OBJZONE_KEEPER=$work/old-keeper visit_thrice "$wide $tree/hello64" "$narrow $tree/hello32"
}

test_cancelled_threads_clean_up_with_lto()
{
	make -C "$top" BUILD="$built/lto" CFLAGS='-O2 -flto=auto' LDFLAGS='-O2 -flto=auto' AR=gcc-ar -j"$(nproc)" \
		"$built"/lto/{x86_64,i386}/{selftests/sync/cancel_test,objzone-keeper}
	TEST_TIMEOUT=60 BUILD=$built/lto WIDE=x86_64 NARROW=i386 "$top/selftests/lib/native.sh" \
		'64/selftests/sync/cancel_test && 32/selftests/sync/cancel_test'
}

test_programs_and_their_keeper_run_under_qemu_user()
{
	cc -I"$top/userlib/include" -o hello64 "$built/manual/hello.c" "$built/x86_64/libobjzone.a" -lz
	cc -m32 -I"$top/userlib/include" -o hello32 "$built/manual/hello.c" "$built/i386/libobjzone.a" -lz
	wrap emulated-keeper "$(command -v qemu-x86_64)" "$built/x86_64/objzone-keeper"
	OBJZONE_KEEPER=$work/emulated-keeper visit_thrice 'qemu-x86_64 ./hello64' 'qemu-i386 ./hello32'
}

run_tests systems
