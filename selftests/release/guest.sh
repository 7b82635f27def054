#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# In the guest of make test-releases: the tests of release 1.0, on each mix of the two releases.
# They look for their files in /opt/objzone.

set -eu
mv /opt/objzone /opt/new
mv /work/old /opt/old
cp -r /opt/old /opt/objzone
export PATH=/bin:/opt/objzone/x86_64 LD_LIBRARY_PATH=/opt/objzone/x86_64:/opt/objzone/i386:/lib/64:/lib/32

# These cases need their program to have the static library.
static='dlclose_of_the_shared_library the_largest_zone_fits_a_small_budget'

# These rely on what no release has promised. Today's tests have each in a new form.
# First, that the library takes the lowest free descriptor:
unpromised='a_failure_names_its_cause_and_leaves_nothing a_descriptor_closed_behind_the_librarys_back
	a_lost_descriptors_number_goes_to_another_zone no_window_opens_onto_a_file_that_took_the_descriptors_number'
# That a killed save leaves a temporary file:
unpromised="$unpromised a_kill_leaves_the_old_file"
# That nothing works without the module:
unpromised="$unpromised without_it_the_library_says_what_to_do"

# use old|new old|new: the library, and the module.
use()
{
	echo "== The $1 library on the $2 module"
	for arch in x86_64 i386; do
		cp "/opt/$1/$arch/libobjzone.so.1" /opt/objzone/$arch
		LD_TRACE_LOADED_OBJECTS=1 /opt/objzone/$arch/selftests/alloc_test | grep -q "=> /opt/objzone/$arch/libobjzone"
	done
	rmmod objzone
	cp "/opt/$2/objzone.ko" /opt/objzone
	insmod /opt/objzone/objzone.ko
}

# old_tests CASES: all but those.
old_tests()
{
	cd /opt/objzone
	# shellcheck disable=SC2086
	TEST_OPTIONS=$(printf -- '-T %s ' $1) TEST_DIVISOR=20 /opt/new/lib/tap.sh ./*/selftests/*_test || true
}

# mixed_tests 0|1: whether the module is the old one.
mixed_tests()
{
	cd /opt/new
	TEST_ROOT=/opt/new OLD_ROOT=/opt/old OLD_MODULE=$1 \
		lib/tap.sh 64/selftests/release/mixed_test 32/selftests/release/mixed_test || true
}

use new new
mixed_tests 0
old_tests "$static $unpromised"
use old new
old_tests "$static"
use new old
mixed_tests 1
old_tests "$static $unpromised"
