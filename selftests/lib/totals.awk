# SPDX-License-Identifier: GPL-2.0
#
# Pass the output of tap.sh runs through, and end with the totals. A skip fails.
# A program that nests no results, and a run that fails by itself, count as one. A program that
# has no case for this back end counts as nothing. A run that ends before its last program fails.

function result(failure, name) {
	if (failure)
		failures[++failed] = run ": " name
	else
		passed++
}

function end_run() {
	if (programs_left > 0 && failed == failed_before_run)
		result(1, "The run ended before " programs_left " of its programs did.")
	programs_left = 0
}

{ print; fflush() }

/^== / { end_run(); run = substr($0, 4); failed_before_run = failed }

/^1\.\.[0-9]/ { programs_left += substr($0, 4) }

/^# (not )?ok [0-9]/ {
	failure = $2 == "not" || /# (SKIP|XFAIL|XPASS)/
	result(failure, substr($0, 3))
	nested++
	nested_failed += failure
}

/^# 1\.\.0/ { is_empty = 1 }

/^(not )?ok [0-9]/ {
	if ($1 == "not" ? !nested_failed : !nested && !is_empty)
		result($1 == "not", $0)
	nested = nested_failed = is_empty = 0
	programs_left--
}

/^Bail out!/ && failed == failed_before_run { result(1, $0) }

END {
	end_run()
	for (i = 1; i <= failed; i++)
		print "FAILED " failures[i]
	printf "%d passed, %d failed\n", passed, failed
	exit failed || !passed
}
