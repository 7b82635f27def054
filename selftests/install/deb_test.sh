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

# install_and_remove STEP FILE...: on a fresh disk that has those files too.
install_and_remove()
{
	local system

	system=$("$top/selftests/vm/fetch.sh" debian)/root
	rm -rf root disk
	cp -a "$system" root
	mkdir root/proof
	cp -r "$built"/deb/*.deb "$built/manual" "$top/selftests/install/guest.sh" "${@:2}" root/proof
	chmod -R a+rX root/proof
	/sbin/mke2fs -q -t ext4 -d root disk 4G
	boot "$system" "$1"
	boot "$system" remove
}

test_a_fresh_guest_installs_uses_and_removes_the_packages()
{
	install_and_remove install
}

# This needs a clone that has the history.
test_an_upgrade_from_release_1_1_keeps_saves_and_refuses_a_mix()
{
	mkdir old
	git -C "$top" archive ebba221965c0 | tar -x -C old
	make -s -C old deb BUILD=build
	install_and_remove upgrade old/build/deb
}

test_a_clone_in_a_path_with_a_space()
{
	local clone="$work/my projects/obj zone"

	git clone -q "file://$top" "$clone"
	make -s -j"$(nproc)" -C "$clone" install PREFIX="$work/prefix"
	cp -r "$built/manual" outside
	cd outside || return
	PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig sh -e hello-build.sh
	make -s -C "$clone" vm FILES="$PWD" RUN='cd outside && sh -e hello-run.sh | diff hello-run.out -'

	ln -s "$("$top/selftests/vm/fetch.sh" 6.12)/build" 'my kernel'
	make -C "$clone" module KDIR="$PWD/my kernel" 2>&1 | grep 'kbuild cannot use'

	# What is installed needs neither the checkout, nor root, nor the module.
	rm -rf "$clone"
	chmod a+rx "$work"
	chown -R nobody .
	# shellcheck disable=SC2016
	setpriv --reuid=nobody --regid=nogroup --clear-groups \
		env -i PATH="$work/prefix/bin:/usr/bin" PKG_CONFIG_PATH="$work/prefix/lib/pkgconfig" OBJZONE_DIR="$PWD/zones" \
		sh -ec 'for name in game hello; do . ./$name-build.sh; . ./$name-run.sh; done' | diff <(cat {game,hello}-run.out) -
}

run_tests deb
