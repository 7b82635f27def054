#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# tap.sh PROGRAM...: run test programs, and print TAP with each one's own
# output nested in it, as the kernel's runner does. Fails if any of them does.
# Each result says how long the program took.

# Those that load the shared library get the build that has assertions.
if [ -n "${TEST_ROOT-}" ]; then
	export LD_LIBRARY_PATH="$TEST_ROOT/64/asserts:$TEST_ROOT/32/asserts:$LD_LIBRARY_PATH"
fi

# Set $now, in hundredths of a second. A guest's date has only whole seconds.
read_clock()
{
	read -r now _ </proc/uptime
	now=$((${now%.*} * 100 + 1${now#*.} - 100))
}

run()
{
	case $1 in
	*.exe) wine "$1" ;;
	*) "$1" ;;
	esac
}

status=$(mktemp)
number=0
failed=0

echo "TAP version 13"
echo "1..$#"
for program in "$@"; do
	number=$((number + 1))
	read_clock
	start=$now
	{ run "$program" 2>&1; echo $? >"$status"; } | sed -E -e '/^# +(RUN|OK|Starting|PASSED:) /d' -e 's/^/# /'
	read_clock
	took="time=$(((now - start) / 100)).$(((now - start) / 10 % 10))s"
	read -r code <"$status"
	if [ "$code" = 0 ]; then
		echo "ok $number $program # $took"
	else
		echo "not ok $number $program # exit=$code $took"
		failed=1
	fi
done
rm -f "$status"
exit $failed
