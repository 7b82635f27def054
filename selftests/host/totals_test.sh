#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The totals of a run pass only if every program ran to its end and every case passed.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. selftests/host/harness.sh

# program NAME COMMANDS
program()
{
	printf '#!/bin/sh\n%s\n' "$2" >"$1"
	chmod +x "$1"
}

# run PROGRAM...
run()
{
	program sound 'echo "ok 1 first"; echo "ok 2 second"'
	echo "== $*"
	"$top/selftests/lib/tap.sh" "${@/#/./}" || true
}

# totals_are TEXT: of the runs on the standard input. The status must agree with them.
totals_are()
{
	if awk -f "$top/selftests/lib/totals.awk" >output; then
		grep -F ', 0 failed' <<<"$1"
	else
		grep -vF ', 0 failed' <<<"$1"
	fi
	grep -xF "$1" output
}

test_the_cases_of_all_runs_count()
{
	{ run sound sound; run sound; } | totals_are '6 passed, 0 failed'
}

test_a_skip_fails()
{
	program skips 'echo "ok 1 first # SKIP"'
	run sound skips | totals_are '2 passed, 1 failed'
}

test_a_program_that_dies_fails()
{
	program dies 'echo "ok 1 first"; exit 1'
	run dies sound | totals_are '3 passed, 1 failed'
}

test_a_run_that_ends_early_fails()
{
	run sound sound | sed '/^ok 1 /q' >early
	totals_are '2 passed, 1 failed' <early
	{ cat early; run sound; } | totals_are '4 passed, 1 failed'
}

run_tests totals
