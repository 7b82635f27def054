#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# tap.sh PROGRAM...: run test programs, and print TAP with each one's own
# output nested in it, as the kernel's runner does. Fails if any of them does.
# Each is given the words of $TEST_OPTIONS.

run()
{
	# shellcheck disable=SC2086
	case $1 in
	*.exe) wine "$1" ;;
	*) "$1" ${TEST_OPTIONS-} ;;
	esac
}

status=$(mktemp)
number=0
failed=0

echo "TAP version 13"
echo "1..$#"
for program in "$@"; do
	number=$((number + 1))
	{ run "$program" 2>&1; echo $? >"$status"; } | sed -E -e '/^# +(RUN|OK|Starting|PASSED:) /d' -e 's/^/# /'
	if [ "$(cat "$status")" = 0 ]; then
		echo "ok $number $program"
	else
		echo "not ok $number $program # exit=$(cat "$status")"
		failed=1
	fi
done
rm -f "$status"
exit $failed
