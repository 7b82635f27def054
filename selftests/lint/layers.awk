# SPDX-License-Identifier: GPL-2.0
#
# The rules of layers.sh. Each line of input is "OBJECT: NAME KIND", where KIND is nm's letter
# for a symbol or "include" for a header.

BEGIN {
	count = split("os base zone heap sync type value schema object container rpc link pool save rewind", layers)
	for (i = 1; i <= count; i++)
		rank[layers[i]] = i

	platform = "^(os/|zone/backend/module\\.o$)"
	# What the compiler calls by itself, the core, zlib, and the parts of libc that need no system call.
	portable = "^(__.*|ozc_.*|_GLOBAL_OFFSET_TABLE_|_Unwind_Resume|" \
		   "crc32_z|(c|m)alloc|reallocarray|free|mem[a-z]+|" \
		   "st[rp](cmp|ncmp|cpy|str|pbrk|len|nlen|chr|c?spn|dup|error|toull)|v?(a?s|sn)printf|" \
		   "qsort|bsearch|t(search|find|delete|destroy))$"
}

function rank_of(path) {
	return rank[substr(path, 1, index(path, "/") - 1)]
}

function fault(text) {
	print text
	failed = 1
}

{ object = substr($1, 1, length($1) - 1) }

!(object in seen) {
	seen[object]
	if (!rank_of(object))
		fault(object " is in no layer")
}

$3 == "include" {
	if (rank_of($2) > rank_of(object))
		fault(object " includes " $2 ", of a later layer")
	next
}

$3 ~ /^[Uwv]$/ { user[++uses] = object; symbol[uses] = $2; next }

{ home[$2] = object }

END {
	for (i = 1; i <= uses; i++) {
		if (!(symbol[i] in home)) {
			if (user[i] !~ platform && symbol[i] !~ portable)
				fault(user[i] " uses " symbol[i] ", which belongs behind os/private.h")
			continue
		}
		if (rank_of(home[symbol[i]]) > rank_of(user[i]))
			fault(user[i] " uses " symbol[i] " from " home[symbol[i]] ", of a later layer")
	}
	exit failed
}
