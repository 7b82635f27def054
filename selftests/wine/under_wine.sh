#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# under_wine.sh COMMAND: as native.sh, with a Wine prefix that is this build's own.

set -euo pipefail
WINEPREFIX=$(realpath "$BUILD")/wine-prefix
# Wine takes the names of files to be in the locale's encoding.
export WINEPREFIX WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=' LC_ALL=C.UTF-8
unset DISPLAY WAYLAND_DISPLAY WINEARCH

[ -e "$WINEPREFIX" ] || echo "objzone: making a Wine prefix of 1.3 GB in $WINEPREFIX" >&2
mkdir -p "$WINEPREFIX"

# Wine finds its server through TMPDIR, so that starts inside. Its services would otherwise start with
# the first program, and keep that one's output open.
export COMMAND=$1
# shellcheck disable=SC2016
"$(dirname "$0")/../lib/native.sh" '
	trap "wineserver --kill" EXIT
	trap "exit 1" INT TERM
	{ wineserver --persistent && wine wineboot; } >"$TMPDIR/boot.log" 2>&1 || { cat "$TMPDIR/boot.log"; exit 1; }
	sh -c "$COMMAND"'
