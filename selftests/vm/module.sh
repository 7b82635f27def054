#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# module.sh KDIR OUT [KBUILD-ARGUMENT...]: build OUT/objzone.ko against KDIR.
# kbuild writes beside the sources, so it works on a copy of them.

# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/common.sh"

kdir=$1
mkdir -p "$2"
out=$(realpath "$2")
shift 2
[ -e "$kdir/Makefile" ] || die "'$kdir' is not a kernel's build tree: install the headers, or set KDIR"

[[ $kdir != *[[:space:]:]* ]] ||
	die "kbuild cannot use '$kdir', which has a space or a colon: set KDIR, or OBJZONE_CACHE, to a path without"

# Two guests may start at once.
exec 9>"$out/lock"
flock 9

work=$out
if [[ $out == *[^[:alnum:]/._+-]* ]]; then
	# kbuild cannot take such a path.
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
fi

(cd "$here/../.." && cp -p --parents -t "$work" Kbuild kmod/*.[ch] kmod/core/*.[ch] uapi/*.h uapi/linux/*.h)
unset MAKEFLAGS MAKELEVEL
# The module goes without BTF, so pahole is not needed, nor a warning about its version.
make -s -j"$(nproc)" -C "$kdir" M="$work" CONFIG_DEBUG_INFO_BTF_MODULES= \
	PAHOLE_VERSION=0 CONFIG_PAHOLE_VERSION=0 "$@" modules
[ "$work" = "$out" ] || cp "$work/objzone.ko" "$out"
