# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for the objzone command. Verbs and options come from its help.

# Offer those lines of standard input that begin with $1. They are never evaluated.
_objzone_offer()
{
	local candidate

	while IFS= read -r candidate; do
		[[ $candidate != "$1"* ]] || COMPREPLY+=("$candidate")
	done
}

_objzone_zones()
{
	"$1" ls 2>/dev/null | tail -n +2 | cut -c 37-
}

_objzone()
{
	local tool=$1 word=$2 usage typed
	local -a arguments=() kinds

	COMPREPLY=()
	[[ $3 != --interval && $3 != --count ]] || return 0
	for typed in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $typed == -?* ]] || arguments+=("$typed")
	done

	if [ ${#arguments[@]} -eq 0 ]; then
		_objzone_offer "$word" < <("$tool" --help | sed -En 's/^  ([a-z]+) +[A-Z].*/\1/p'
					   printf '%s\n' --help --version)
		return
	fi

	usage=$("$tool" "${arguments[0]}" --help 2>/dev/null | head -n 1)
	if [[ $word == -* ]]; then
		_objzone_offer "$word" < <(grep -o -e '--[a-z]*' <<<"$usage --help")
		return
	fi

	# This also quotes the names of zones.
	compopt -o filenames 2>/dev/null
	mapfile -t kinds < <(grep -oE '\b(ZONE|SOURCE|FILE|OBJECT|SIZE)\b' <<<"$usage")
	[[ $usage != *ZONE...* ]] || kinds[${#arguments[@]} - 1]=ZONE
	case ${kinds[${#arguments[@]} - 1]-} in
	ZONE) _objzone_offer "$word" < <(_objzone_zones "$tool") ;;
	SOURCE) _objzone_offer "$word" < <(_objzone_zones "$tool"; compgen -f -- "$word") ;;
	FILE) _objzone_offer "$word" < <(compgen -f -- "$word") ;;
	esac
}

complete -F _objzone objzone
