# SPDX-License-Identifier: GPL-2.0
#
# From the public headers, preprocessed with -dD, write a program that prints
# what gets compiled into their users: constants, ioctl numbers and layouts.

function show(label, expression) {
	printf "\tprintf(\"%s %%llu\\n\", (unsigned long long)(%s));\n", label, expression
}

BEGIN {
	print "#include <stdio.h>\nint main(void)\n{"
}

/^#define (OZ|OBJZONE)_[A-Z0-9_]+ +[^ "]/ && $2 !~ /^OZ_(API|INLINE|ALIGN64|.*_)$/ {
	show($2, $2)
}

/^(struct|union|enum) (oz|objzone)_[a-z0-9_]+ \{$/ {
	type = $1 " " $2
	name = $2
	is_enum = $1 == "enum"
	show(name ":size", "sizeof(" type ")")
	show(name ":align", "_Alignof(" type ")")
	next
}

/^}/ {
	type = ""
}

type {
	gsub(/__attribute__\(\(.*\)\)|\[.*\]|= [^,]*|;/, "")
	if (match($0, /\(\*[a-z_]+\)/))
		$0 = substr($0, RSTART + 2, RLENGTH - 3)
	count = split($0, declarators, ",")
	for (i = 1; i <= count; i++) {
		if (!match(declarators[i], /[A-Za-z0-9_]+ *$/))
			continue
		member = substr(declarators[i], RSTART)
		sub(/ +/, "", member)
		if (is_enum) {
			show(member, member)
		} else if (member != "reserved") {
			show(name "." member ":offset", "offsetof(" type ", " member ")")
			show(name "." member ":size", "sizeof(((" type " *)0)->" member ")")
		}
	}
}

END {
	print "}"
}
