# SPDX-License-Identifier: GPL-2.0
#
# From the same input as layout.awk, print what is not a number and not in the shared
# library: inline functions, the other macros, the members' types, and lua.h.

function show(name, text) {
	gsub(/[ \t]+/, " ", text)
	sub(/^ /, "", text)
	print name, text
}

/^#define (OZ|OBJZONE)_[A-Z0-9_]+(\(| ")/ && $2 != "OZ_VERSION" {
	sub(/^#define /, "")
	show("macro", $0)
}

/\(struct lua_State/ {
	sub(/.*\)\)\) /, "")
	show("lua", $0)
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
	show(type ":member", $0)
}

/^(struct|union) (oz|objzone)_[a-z0-9_]+ \{$/ {
	type = $2
}
