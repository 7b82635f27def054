#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# unpack.sh DIRECTORY: put the source of release 1.0 there.

# shellcheck source=selftests/vm/common.sh
. "$(dirname "$0")/../vm/common.sh"

commit=edd1358
git -C "$here" cat-file -e $commit || die "release 1.0 is built from commit $commit: use a clone that has its history"
mkdir -p "$1"
git -C "$here/../.." archive $commit | tar -x -C "$1"
