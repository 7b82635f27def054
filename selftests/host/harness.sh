# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Sourced by the shell tests, from the top of the tree, which becomes $top.

# shellcheck disable=SC2034
top=$PWD
built=$(realpath "${BUILD:-build}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# run_tests SUITE: run every function named test_*, in $work, and print TAP.
run_tests()
{
	local name status number=0 failed=0
	local -a tests

	mapfile -t tests < <(compgen -A function test_)
	echo "1..${#tests[@]}"
	for name in "${tests[@]}"; do
		# As a condition, the subshell would ignore -e.
		(set -ex; cd "$work"; "$name") >"$work/log" 2>&1
		status=$?
		[ "$status" = 0 ] || { tail -n 20 "$work/log" | sed 's/^/# /'; printf 'not '; failed=1; }
		echo "ok $((++number)) $1.${name#test_}"
	done
	exit "$failed"
}
