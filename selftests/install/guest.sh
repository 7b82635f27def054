#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# guest.sh install|upgrade|remove: the boots of deb_test.sh's guest. Either of the first two comes before the last.

[ "$1" = use ] || exec >/dev/ttyS1 2>&1
set -euxo pipefail
export DEBIAN_FRONTEND=noninteractive
cd /proof

list_files()
{
	find / -xdev \( -path /proof -o -path /tmp -o -path /var/tmp -o -path /var/log -o \
		-path /var/cache -o -path /var/lib/systemd \) -prune -o -print | sort
}

# As a user who has no privileges: the manual's consoles, CMake, Lua and Python.
use()
{
	cp -r /proof/manual /tmp/mine
	cd /tmp/mine
	objzone doctor
	for name in "$@"; do
		sh -e "$name-build.sh"
		sh -e "$name-run.sh" | diff "$name-run.out" -
	done
	cmake -B narrow -DCMAKE_C_FLAGS=-m32
	cmake --build narrow
	narrow/hello | grep '^32-bit: visit 1 '
	[ "$(lua5.4 king.lua)" = rat ]
	for lua in lua5.1 luajit; do
		$lua portable.lua | grep '^3 5 7 76561197960287931$'
	done
	[ "$(python3 guild.py)" = "3 ['anvil', 'nail']" ]

	# shellcheck source=userlib/tool/completion.bash
	. /usr/share/bash-completion/completions/objzone
	COMP_LINE='objzone rm he' COMP_POINT=13
	_objzone objzone he rm || true
	[ "${COMPREPLY[*]}" = hello ]
	objzone rm hello

	man -w 1 objzone
	man -w 3 objzone
	man -w objzone-keeper
	rm -r /tmp/mine
}

as_nobody()
{
	setpriv --reuid=65534 --regid=65534 --clear-groups /proof/guest.sh use "$@"
}

# hello ends with 1 when the library has refused it.
is_refused()
{
	local status=0

	"$1" || status=$?
	[ $status = 1 ]
}

case $1 in
install)
	[ ! -e /dev/objzone ]
	list_files >before
	apt-get install -y ./lib*.deb ./lua*.deb ./python3*.deb ./objzone-keeper*.deb ./objzone-tools*.deb
	objzone doctor | grep 'go to a keeper'
	as_nobody game hello duel vm
	time apt-get install -y ./objzone-dkms*.deb
	objzone doctor | grep 'go to the module'
	dkms status | grep '^objzone/.*: installed'
	man -w 4 objzone
	as_nobody hello duel vm
	;;
upgrade)
	list_files >before
	apt-get install -y ./deb/*.deb
	# Like the tool, this has the old library in it.
	cc -o old-hello manual/hello.c -l:libobjzone.a -lz
	cp /usr/bin/objzone old-objzone
	./old-hello | grep 'visit 1 '
	objzone save hello old.ozs

	apt-get install -y ./*.deb
	[ "$(dkms status | cut -d, -f1)" = "objzone/$(dpkg-query -Wf '${Version}' objzone-dkms)" ]
	[ ! -e /usr/src/objzone-1.1.0 ]
	[ -z "$(find /usr/lib -name 'libobjzone.so.1*')" ]
	(cd manual && sh -e hello-build.sh)

	# The kept zone has held the old module in the kernel.
	is_refused manual/hello64
	./old-objzone rm hello
	rmmod objzone
	modprobe objzone
	udevadm settle

	objzone load old.ozs hello
	is_refused ./old-hello
	manual/hello32 | grep 'visit 2 '
	objzone rm hello
	as_nobody hello duel vm
	;;
remove)
	# Nobody has loaded it since the boot.
	udevadm settle
	udevadm test /sys/class/misc/objzone 2>&1 | grep '60-objzone.rules:.* MODE 0666'
	as_nobody hello
	apt-get purge -y '?name(objzone)'
	[ ! -e /sys/module/objzone ]
	list_files | diff before -
	;;
use)
	use "${@:2}"
	exit
	;;
esac
echo "$1 worked"
