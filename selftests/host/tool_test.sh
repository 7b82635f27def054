#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The objzone command on a save, with no module. jq and xmllint judge its output.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/harness.sh"
PATH=$built/x86_64:$PATH
cp selftests/saves/v1.ozs "$work/save"

# gives STATUS TEXT ARGUMENT...
gives()
{
	local status=0

	objzone "${@:3}" >output 2>&1 || status=$?
	cat output
	[ "$status" = "$1" ] && grep -qF -- "$2" output
}

# holds CONDITION ARGUMENT...
holds()
{
	objzone "${@:2}" --json | tee /dev/stderr | jq -en "input | $1"
}

# Only lines of printable UTF-8, with no mark that reverses them.
is_inert()
{
	iconv -f UTF-8 -t UTF-8 output && ! LC_ALL=C grep -aP '[\x00-\x09\x0b-\x1f\x7f]|\xe2\x80\xae' output
}

test_show_prints_every_kind()
{
	gives 0 'name = "Zoë"' show save hero
	for text in 'i8 = -8' 'u8 = 200' 'i16 = -1600' 'u16 = 60000' 'alive = true' \
		'u32 = 4000000000' 'i64 = -5000000000' 'u64 = 18446744073709551615' 'speed = 0.1' \
		'weight = 1e-300' 'position = (1, -2.5, inf)' '.health' '-> plain bytes' '(stale)'; do
		grep -F -- "$text" output
	done
}

test_json_keeps_values_exact()
{
	holds '.type == "hero" and (.fields | .name == "Zoë" and .i64 == -5000000000 and
		.u64 == "18446744073709551615" and .position == [1, -2.5, "inf"] and
		(.bag | length) == 3 and .rival.handle + 12 == .bag[0])' show save hero
	holds '[.types[].parent] == [null, "thing", "thing"] and (.objects | length) == 5 and
		.names[0].name == "<b>&\"\u001b[31m\u202e"' show save
}

test_any_handle_of_an_object_finds_it()
{
	local handle

	handle=$(objzone show save hero --json | jq .handle)
	for typed in "$handle" "0$handle" " $handle " "$(printf '%#X' $((handle + 12)))"; do
		holds '.type == "hero"' show save "$typed"
	done
	gives 3 "no live object has the name or handle '0x80001'" show save 0x80001
	gives 3 "no live object" show save $((handle + (1 << 32)))
}

test_the_other_verbs_take_a_save()
{
	holds '.objects == 5 and .size == 1048576 and .schema == "0cb29864" and
		.used_bytes + .free_bytes == .size' stat save
	holds '([.cells[].used_bytes] | add) == .stat.used_bytes and .types[0].name == "hero"' heap save
	holds '.objects == 5 and .problems == []' check save
	holds '.clients == []' clients save
	holds '.differences == []' diff save ./save
	holds '.labels == [{ file: "save", size: 0, label: "" }]' label save
	gives 0 '...########...' heap save
}

test_text_stays_text()
{
	local rival

	rival=$(objzone show save hero --json | jq .fields.rival.handle)
	for command in "show save" "show save $rival" "heap save" "heap save --svg"; do
		# shellcheck disable=SC2086
		gives 0 '\x1b[31m' $command
		is_inert
	done
	gives 0 '\u001B[31m' show save "$rival" --json
	is_inert
	gives 3 '\x1b]0;' stat $'\e]0;title\a'
	is_inert
	gives 2 '\x1b' stat $'--\e'
	is_inert
}

test_the_svg_is_well_formed()
{
	cp save '<a&b>'
	objzone heap '<a&b>' --svg >heap.svg
	xmllint --xpath 'string(/*)' heap.svg >output
	grep -F '<b>&"' output
	grep -F '<a&b>' output
	[ "$(xmllint --xpath 'count(//*[local-name() = "b"])' heap.svg)" = 0 ]
}

test_bad_files_name_their_cause()
{
	head -c 500 save >short
	gives 3 truncated check short
	gives 3 'not an objzone save' show /etc/passwd
	gives 3 'Is a directory' stat .
	gives 3 "'missing'" diff save missing
	objzone show save >/dev/full 2>output || [ $? = 3 ]
	grep 'cannot write the output' output
}

test_a_file_never_takes_the_place_of_a_closed_stream()
{
	local tool fd

	mkfifo pipe
	objzone stat pipe <&- >&- 2>&- &
	tool=$!
	# The tool holds the pipe open, waiting for a save, until this test ends.
	exec 3>pipe
	until readlink "/proc/$tool/fd/"* | grep '/pipe$'; do
		kill -0 "$tool"
	done
	for fd in 0 1 2; do
		[ ! "/proc/$tool/fd/$fd" -ef pipe ]
	done
}

test_bad_usage_gives_2()
{
	gives 2 'Usage:'
	gives 2 "no verb 'list'" list
	gives 2 'too few arguments' diff save
	gives 2 'too many arguments' stat save save
	gives 2 'stat does not take --svg' stat save --svg
	gives 2 'choose one' heap save --svg --json
	gives 2 'stat does not take --live' stat save --live
	gives 2 'choose one' save world file --label a --label-file b
	gives 2 'not an interval' save world file --timeout soon
	gives 2 'takes one file' label save save --raw
	gives 2 'without --json' label save --raw --json
	gives 2 'needs a value' watch world --count
	gives 2 'not an interval' watch world --interval soon
	for size in '' M 0 16X 1,5M 65.536 '16 M B' nan; do
		gives 2 'is not a size' create world "$size"
	done
}

test_version()
{
	gives 0 "objzone $(sed -n '1s/.*(\(.*\)).*/\1/p' "$top/debian/changelog")" --version
	holds '.version | test("^[0-9]+[.][0-9]+[.][0-9]+$")' --version
}

# completes RESULT LINE: bash gives the function the line's last word, from after any : or =.
completes()
{
	local COMP_LINE="objzone $2" COMP_POINT=$((8 + ${#2})) last
	local -a COMPREPLY

	last=$(sed -E 's/.*([^\\] |[:=])//' <<<"$COMP_LINE")
	(set +e; _objzone objzone "$last"; [ "${COMPREPLY[*]}" = "$1" ])
}

test_completion()
{
	# shellcheck source=userlib/tool/completion.bash
	. "$top/userlib/tool/completion.bash"
	touch "a \$(touch evaluated)" slot:one
	completes 'stat show save' s
	completes '--svg --json --help' 'heap --'
	completes save 'diff --json save sa'
	completes "a \$(touch evaluated)" 'load a\ '
	completes one 'show slot:o'
	completes save 'show --count 3 --interval=1s sa'
	completes '' 'show save sa'
	completes '' 'show --count sa'
	completes '--label --label-file' 'save --l'
	completes save 'save world file --label-file sa'
	completes '' 'save world --label sa'
	completes save 'label save sa'
	[ ! -e evaluated ]

	export OBJZONE_DIR=$PWD/zones OBJZONE_BACKEND=keeper
	objzone create 'my world' 1M
	objzone create 'a\b' 1M
	completes 'my world' 'rm m'
	completes 'a\b' 'rm a'
	completes 'my world' 'show zone:m'
}

test_man_pages_leave_nothing_out()
{
	cd "$top"
	for verb in $(objzone --help | sed -En 's/^  ([a-z]+) +[A-Z].*/\1/p'); do
		grep -qE "^\.BI? $verb( |$)" Documentation/man/objzone.1
		objzone "$verb" --help | head -n 1 | grep -o -e '--[a-z-]*' |
		while read -r option; do
			grep -qF -e "${option//-/\\-}" Documentation/man/objzone.1
		done
	done
	for header in userlib/include/objzone/*.h; do
		grep -qF "<${header#userlib/include/}>" Documentation/man/objzone.3
	done
	sed -n -e 's/^#define OBJZONE_IOC_\([A-Z_]*\)\s*_IO.*/\1/p' -e 's/^MODULE_PARM_DESC(\([a-z_]*\).*/\1/p' \
		uapi/linux/objzone.h kmod/params.c | while read -r name; do
		grep -qw "$name" Documentation/man/objzone.4
	done
}

test_every_verb_has_an_example()
{
	for verb in ls create rm stat clients heap show check watch save label load diff doctor; do
		gives 0 "  $verb " --help
		gives 0 "  objzone $verb" "$verb" --help
	done
}

run_tests tool
