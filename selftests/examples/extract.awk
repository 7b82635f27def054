# SPDX-License-Identifier: GPL-2.0
#
# Write the examples of the README and the manual into the directory "out". A comment
# just before each gives its name, and every block of C, C++, Lua, Python or CMake must have one.
#
#   NAME.EXTENSION  A whole file. A console's commands go there, and its output to NAME.out.
#   NAME            A fragment. Its paragraphs become NAME.1, NAME.2 and so on, so that
#                   manual_test.c can put each in its place.

function begin(its_language) {
	language = its_language
	name = next_name
	next_name = ""
	paragraph = blanks = 0
	if (!name && language ~ /^(c|cpp|lua|python|cmake|console)$/) {
		print FILENAME ":" FNR ": this example has no name, so no test runs it" > "/dev/stderr"
		exit 1
	}
}

function add(line,    file) {
	if (!name)
		return
	if (line == "") {
		blanks++
		return
	}
	file = out "/" name
	if (name !~ /\./) {
		paragraph += blanks || !paragraph
		file = file "." paragraph
	} else if (language == "console" && !sub(/^\$ /, "", line)) {
		sub(/\.sh$/, ".out", file)
	}
	blanks = 0
	print line > file
}

FNR == 1 { name = language = "" }

FILENAME ~ /\.md$/ {
	if (/^```./)
		begin(substr($0, 4))
	else if (/^```/)
		name = ""
	else if (/^<!-- example: /)
		next_name = $3
	else
		add($0)
	next
}

/^[^ ]/ { name = "" }
/^\.\. example: / { next_name = $3 }
/^\.\. code-block:: / { begin($3); next }
{ add(substr($0, 4)) }
