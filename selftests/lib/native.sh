#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# native.sh COMMAND: run a shell command on this machine, on keepers, among the same files as in
# a guest. It sees none of the user's zones, and its kept ones end when their directory goes.

set -euo pipefail
work=$(mktemp -d)
trap 'chmod -R u+rwx "$work"; rm -rf "$work"' EXIT

export TEST_ROOT=$work/root TMPDIR=$work/tmp OBJZONE_DIR=$work/zones OBJZONE_BACKEND=keeper
mkdir "$TEST_ROOT" "$TMPDIR"
ln -s "$(realpath "$BUILD")"/* "$TEST_ROOT"
ln -s "$WIDE" "$TEST_ROOT/64"
ln -s "$NARROW" "$TEST_ROOT/32"
export PATH=$TEST_ROOT/64:$PATH LD_LIBRARY_PATH=$TEST_ROOT/64:$TEST_ROOT/32
unset OBJZONE_KEEPER

cd "$TEST_ROOT"
# A job in the background, or under nohup, ignores signals that the tests send.
env --default-signal sh -c "$1" </dev/null
