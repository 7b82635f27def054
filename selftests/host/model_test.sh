#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Check each model with Spin: whole, and then with each of its rules removed.

set -euo pipefail
models=("$(realpath "$(dirname "$0")")"/*.pml)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

number=0
failed=0

# check MACRO ERRORS
check()
{
	local verdict=ok

	spin "-D$1" -a "$model" >log
	gcc -w -DSAFETY -DNOREDUCE -o pan pan.c
	# -E: a killed client stops anywhere.
	./pan -E -n >>log
	if ! grep -q "errors: $2\$" log || grep -qE 'too small|out of memory' log; then
		sed 's/^/# /' log
		verdict="not ok"
		failed=1
	fi
	echo "$verdict $((++number)) model.$(basename "$model" .pml).$1"
}

for model in "${models[@]}"; do
	check ALL_RULES 0
	mapfile -t breaks < <(grep -o 'BREAK_[A-Z_]\+' "$model" | sort -u)
	for rule in "${breaks[@]}"; do
		check "$rule" 1
	done
done
echo "1..$number"
exit $failed
