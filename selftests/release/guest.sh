#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# In the guest of make test-releases: the tests of release 1.0, on each mix of the two releases.
# They look for their files in /opt/objzone.

set -eu
mv /opt/objzone /opt/new
mv /work/old /opt/old
cp -r /opt/old /opt/objzone
export PATH=/bin:/opt/objzone/x86_64 LD_LIBRARY_PATH=/lib/64:/lib/32:/opt/objzone/x86_64:/opt/objzone/i386

# use old|new old|new: the library, and the module.
use()
{
	echo "== The $1 library on the $2 module"
	for arch in x86_64 i386; do
		cp "/opt/$1/$arch/libobjzone.so.1" /opt/objzone/$arch
	done
	rmmod objzone
	cp "/opt/$2/objzone.ko" /opt/objzone
	insmod /opt/objzone/objzone.ko
}

old_tests()
{
	cd /opt/objzone
	./tap.sh ./*/selftests/*_test || true
}

# mixed_tests 0|1: whether the module is the old one.
mixed_tests()
{
	cd /opt/new
	TEST_ROOT=/opt/new OLD_ROOT=/opt/old OLD_MODULE=$1 lib/tap.sh 64/selftests/release/mixed_test 32/selftests/release/mixed_test || true
}

use new new
mixed_tests 0
old_tests
use old new
old_tests
use new old
mixed_tests 1
old_tests
