#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# From a clone to a running program, by the packages and by make install. See make test-deb.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. selftests/host/harness.sh
# shellcheck source=selftests/vm/qemu.sh
. selftests/vm/qemu.sh
unset MAKEFLAGS MAKELEVEL BUILD PREFIX DESTDIR

test_lintian_has_nothing_to_say()
{
	# No Standards-Version is current for the lintians of both Debian 12 and 13.
	lintian --allow-root --display-info --fail-on error,warning,info \
		--suppress-tags out-of-date-standards-version "$built"/deb/*.changes
}

# boot SYSTEM STEP: run that step of guest.sh.
boot()
{
	timeout "$VM_TIMEOUT" "${qemu[@]}" -drive file=disk,format=raw,if=virtio \
		-kernel "$1/vmlinuz" -initrd "$1/initrd.img" \
		-append "$kernel_options root=/dev/vda rw systemd.run=\"/proof/guest.sh $2\" \
			 systemd.run_success_action=reboot systemd.run_failure_action=reboot" \
		-serial "file:$built/deb-$2-kernel.log" -serial "file:$built/deb-$2.log"
	cat "$built/deb-$2.log"
	grep -q "^$2 worked" "$built/deb-$2.log"
}

test_a_fresh_guest_installs_uses_and_removes_the_packages()
{
	local system

	system=$("$top/selftests/vm/fetch.sh" debian)/root
	cp -a "$system" root
	mkdir root/proof
	cp -r "$built"/deb/*.deb "$built/manual" "$top/selftests/install/guest.sh" root/proof
	chmod -R a+rX root/proof
	/sbin/mke2fs -q -t ext4 -d root disk 4G
	boot "$system" install
	boot "$system" remove
}

test_a_clone_in_a_path_with_a_space()
{
	git clone -q "file://$top" 'my projects/obj zone'
	make -s -j"$(nproc)" -C 'my projects/obj zone' install PREFIX="$work/prefix"
	cp -r "$built/manual" outside
	cd outside || return
	PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig sh -e hello-build.sh
	make -s -C '../my projects/obj zone' vm FILES="$PWD" \
		RUN='cd outside && sh -e hello-run.sh | diff hello-run.out -'

	ln -s "$("$top/selftests/vm/fetch.sh" 6.12)/build" 'my kernel'
	make -C '../my projects/obj zone' module KDIR="$PWD/my kernel" 2>&1 | grep 'kbuild cannot use'
}

run_tests deb
