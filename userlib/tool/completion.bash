# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for the objzone command. Verbs and options come from its help.

# Offer those lines of standard input that begin with $word. They are never evaluated.
_objzone_offer()
{
	local candidate

	while IFS= read -r candidate; do
		[[ $candidate != "$word"* ]] || COMPREPLY+=("${candidate#"$kept"}")
	done
}

_objzone_zones()
{
	"$1" ls 2>/dev/null |
		awk 'NR == 1 { at = index($0, "NAME"); next } { print substr($0, at) }' |
		sed 's/\\\\/\\/g'
}

_objzone()
{
	local tool=${1/#\~\//${HOME-}/} word kept usage typed is_value=
	local -a words arguments=() kinds

	# COMP_WORDS is also split at : and =. Without -r, read removes the backslashes.
	# shellcheck disable=SC2162
	read -a words <<<"${COMP_LINE:0:COMP_POINT}."
	word=${words[-1]%.}
	word=${word#[\"\']}
	# Bash replaces only what follows those characters.
	kept=${word%"${2//\\/}"}

	COMPREPLY=()
	for typed in "${words[@]:1:${#words[@]}-2}"; do
		[[ $is_value || $typed == -?* ]] || arguments+=("$typed")
		case $is_value$typed in
		--interval | --count | --label | --label-file | --timeout | --type) is_value=$typed ;;
		*) is_value= ;;
		esac
	done
	if [ "$is_value" = --label-file ]; then
		compopt -o filenames 2>/dev/null
		_objzone_offer < <(compgen -f -- "$word")
	fi
	[ -z "$is_value" ] || return 0

	if [ ${#arguments[@]} -eq 0 ]; then
		_objzone_offer < <("$tool" --help | sed -En 's/^  ([a-z]+) +[A-Z].*/\1/p'
				   printf '%s\n' --help --version)
		return
	fi

	usage=$("$tool" "${arguments[0]}" --help 2>/dev/null | head -n 1)
	if [[ $word == -* ]]; then
		_objzone_offer < <(grep -o -e '--[a-z-]*' <<<"$usage --help")
		return
	fi

	# This also quotes the names of zones.
	compopt -o filenames 2>/dev/null
	mapfile -t kinds < <(grep -oE '\b(ZONE|SOURCE|FILE|JSON|OBJECT|SIZE)\b' <<<"$usage")
	[[ $usage != *ZONE...* ]] || kinds[${#arguments[@]} - 1]=ZONE
	[[ $usage != *FILE...* ]] || kinds[${#arguments[@]} - 1]=FILE
	case ${kinds[${#arguments[@]} - 1]-} in
	ZONE) _objzone_offer < <(_objzone_zones "$tool") ;;
	SOURCE)
		if [[ $word == zone:* ]]; then
			_objzone_offer < <(_objzone_zones "$tool" | sed 's/^/zone:/')
		else
			_objzone_offer < <(_objzone_zones "$tool"; compgen -f -- "$word")
		fi
		;;
	FILE | JSON) _objzone_offer < <(compgen -f -- "$word") ;;
	esac
}

complete -F _objzone objzone
