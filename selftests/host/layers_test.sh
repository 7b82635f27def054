#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The check of the library's layers finds each kind of fault, in a small library of its own.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. selftests/host/harness.sh

# object LAYER/NAME SOURCE
object()
{
	mkdir -p "objects/${1%/*}"
	printf '%s\n' "$2" >source.c
	gcc -w -std=gnu89 -fno-builtin -iquote userlib/src -MMD -MP -c -o "objects/$1.o" source.c
}

sound_library()
{
	rm -rf objects
	object os/low 'int low() { return getpid(); }'
	object heap/middle 'int middle() { return low() + strlen("x"); }'
	object save/high 'int high() { return middle(); }'
}

# finds TEXT
finds()
{
	"$top/selftests/lint/layers.sh" objects >output && return 1
	grep -F "$1" output
}

test_a_sound_library_passes()
{
	sound_library
	"$top/selftests/lint/layers.sh" objects
}

test_a_symbol_of_a_later_layer()
{
	sound_library
	object zone/bad 'int bad() { return high(); }'
	finds 'zone/bad.o uses high from save/high.o'
}

test_a_header_of_a_later_layer()
{
	sound_library
	mkdir -p userlib/src/pool
	touch userlib/src/pool/private.h
	object zone/bad '#include "pool/private.h"'
	finds 'zone/bad.o includes pool/private.h'
}

test_a_cycle_within_a_layer()
{
	sound_library
	object heap/ping 'int ping() { return pong(); }'
	object heap/pong 'int pong() { return ping(); }'
	"$top/selftests/lint/cycles.sh" objects/{os,save}/*.o objects/heap/middle.o
	"$top/selftests/lint/cycles.sh" objects/*/*.o >output && return 1
	grep -F 'cycle: objects/heap/ping.o objects/heap/pong.o' output
}

test_a_system_call_outside_the_platform()
{
	sound_library
	object rpc/bad 'int bad() { return getpid(); }'
	finds 'rpc/bad.o uses getpid'
}

test_a_folder_that_is_no_layer()
{
	sound_library
	object extra/bad 'int bad;'
	finds 'extra/bad.o is in no layer'
}

run_tests layers
