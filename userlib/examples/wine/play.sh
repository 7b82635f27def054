#!/bin/sh
# SPDX-License-Identifier: MIT
#
# play.sh FRONT.EXE HOST: start a Windows front, kill it in the middle of the game, and start another.

set -e
wine "$1" "$2" &
front=$!
until objzone show battle sprite >/dev/null 2>&1; do
	kill -0 $front
	sleep 0.1
done
echo "killing the front with SIGKILL"
kill -KILL $front
while objzone show battle sprite >/dev/null 2>&1; do
	sleep 0.1
done
echo "starting another front"
wine "$1" "$2"
