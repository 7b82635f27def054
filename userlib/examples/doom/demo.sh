#!/bin/bash
# SPDX-License-Identifier: MIT
#
# demo.sh BUILT WAD WATCHER: play Freedoom's first demo on what build.sh has BUILT, with no screen, and
# compare each tic with the stock game's. This writes in the working directory.
set -euo pipefail

built=$1 wad=$2 watcher=$3
export SDL_VIDEODRIVER=dummy HOME=$PWD XDG_DATA_HOME=$PWD
RANDOM=${SEED:-1}

die()
{
	echo "$0: $*" >&2
	exit 1
}

# play PROGRAM TRACE OPTION...: this replaces its shell. Doom ends a timed demo with an error.
play()
{
	TRACE=$2 exec "$built/$1" -iwad "$wad" -timedemo demo1 -nosound -nogui -noblit "${@:3}" >"$2.log" 2>&1
}

has_finished()
{
	grep -qs '^timed [0-9]* gametics' "$1.log"
}

play_through()
{
	(play "$@") || has_finished "$2" || die "$1 has failed: $(cat "$2.log")"
}

# Each line of a trace has to be the stock game's for that tic.
check_sync()
{
	[ -s "$1" ] || die "$1 is empty"
	! grep -vxFf stock "$1" >out-of-sync || die "$1 is out of sync from tic $(head -n 1 out-of-sync)"
}

check_whole()
{
	check_sync "$1"
	[ "$(sort -u "$1" | wc -l)" = "$tics" ] || die "$1 lacks some tics"
}

wait_for_growth()
{
	until [ "$(stat -c %s "$1")" -gt "$2" ] || ! kill -0 "$game" 2>/dev/null; do sleep 0.005; done
}

echo "The port has changed $(cat "$built/changed-lines") of Doom's lines, and replaced z_zone.c."

play_through stock stock -nodraw
tics=$(wc -l <stock)
for _ in 1 2 3 4 5; do
	play_through stock stock-drawn
	play_through port drawn
done
check_whole stock-drawn
check_whole drawn
ratio=$(paste <(sort -n drawn.seconds) <(sort -n stock-drawn.seconds) | awk 'NR == 1 { printf "%.2f", $1 / $2 }')
echo "1. All $tics tics are in sync. With drawing, the best of 5 runs takes $ratio times the stock game's."

: >killed
for ((kills = 0; ; kills++)); do
	size=$(stat -c %s killed)
	play port killed -nodraw -autosave auto.ozs &
	game=$!
	wait_for_growth killed "$size"
	# The wait grows, so that the game gets on however long a save takes.
	sleep "$((RANDOM % (1 + kills / 8)))e-3"
	kill -KILL "$game" 2>/dev/null || true
	{ wait "$game" || status=$?; } 2>/dev/null
	! has_finished killed || break
	[ "$status" = 137 ] || die "the game has not resumed: $(cat killed.log)"
done
check_whole killed
echo "2. Killed $kills times, it has gone on from its autosave each time, and ended in sync."

(play port-2 other -nodraw -autosave auto.ozs) || true
grep -q 'another build' other.log || die "another build has taken the save"
echo "   Another build refuses that save: $(grep 'another build' other.log)"

play_through port rewound -nodraw -rewind 700
check_whole rewound
[ "$(wc -l <rewound)" = $((tics + 100)) ] || die "the game has not rewound"
echo "3. At tic 700 it has gone back by 100, and played on in sync."

: >watched
play port watched -zone "doom-$$" &
game=$!
wait_for_growth watched 1000
"$watcher" "doom-$$" 10 >looks
wait "$game" || has_finished watched || die "the watched game has failed: $(cat watched.log)"
check_whole watched
check_sync looks
echo "4. A second process has read the live zone at $(sort -u looks | wc -l) tics, and each was the stock game's."
