#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Last in a debug guest: the module unloads, again and again, and has leaked nothing.

set -e
for _ in $(seq 20); do
	rmmod objzone
	insmod /opt/objzone/objzone.ko
	/opt/objzone/i386/examples/raw >/dev/null
done
rmmod objzone

# kmemleak reports what is five seconds old, and unchanged since an earlier scan.
for _ in 1 2; do
	echo scan >/sys/kernel/debug/kmemleak
	sleep 3
done
echo scan >/sys/kernel/debug/kmemleak
if grep . /sys/kernel/debug/kmemleak; then
	exit 1
fi
# Lockdep turns itself off after a report, or when it runs out of room.
grep -q 'debug_locks: *1' /proc/lockdep_stats
