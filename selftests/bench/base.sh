#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# base.sh COMMIT DIRECTORY PROGRAM...: build today's benchmarks with that commit's library and
# keeper, so that the two can be compared in one run. Each PROGRAM is a path below DIRECTORY/build.

set -euo pipefail
commit=$(git rev-parse --verify "$1^{commit}")
tree=$2
shift 2

if [ "$(cat "$tree/commit" 2>/dev/null)" != "$commit" ]; then
	rm -rf "$tree"
	mkdir -p "$tree"
	git archive "$commit" | tar -x -C "$tree"
	echo "$commit" >"$tree/commit"
fi
cp -p selftests/bench/*.{cpp,h} "$tree/selftests/bench"

unset MAKEFLAGS BUILD
make -s -C "$tree" -j"$(nproc)" "build/$WIDE/objzone-keeper" "build/$NARROW/objzone-keeper"
for program; do
	flags=
	[[ $program != */game_bench ]] || flags=-Wl,--wrap=oz_mailbox_call
	make -s -C "$tree" -j"$(nproc)" LDFLAGS="$flags" "build/$program"
done
