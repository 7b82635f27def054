# SPDX-License-Identifier: GPL-2.0
#
# From the same input as layout.awk, print what is not a number: inline functions,
# the other macros, typedefs, prototypes and the members' types. A name that ends in an
# underscore is the headers' own, and layout.awk has the effect of a member's attributes.

function show(name, text) {
	gsub(/[ \t]+/, " ", text)
	sub(/^ /, "", text)
	print name, text
}

/^#define (OZ|OBJZONE)_[A-Z0-9_]+(\(| ")/ && $2 !~ /^OZ_(VERSION$|[A-Z_]*_(\(|$))/ {
	sub(/^#define /, "")
	show("macro", $0)
}

/^typedef .*[ *]oz_[a-z0-9_]*[a-z0-9][ ();]/ {
	text = $0
	while (text !~ /;$/ && (getline line) > 0)
		text = text line
	show("type", text)
}

/visibility_*\("default"\)/ && !/inline|^#/ {
	text = $0
	while (text !~ /;$/ && (getline line) > 0)
		text = text line
	sub(/.*\)\) +/, "", text)
	show("prototype", text)
}

/inline.* \*?(oz|objzone)_[a-z_]+\(/ && !/^#/ {
	sub(/.*inline_* /, "")
	in_function = 1
}

in_function {
	body = body " " $0
}

/^}/ {
	if (in_function)
		show("inline", body)
	in_function = body = type = ""
}

type && !/reserved/ {
	sub(/ __attribute__\(\(.*\)\);/, ";")
	show(type ":member", $0)
}

/^(struct|union) (oz|objzone)_[a-z0-9_]+ \{$/ {
	type = $2
}
