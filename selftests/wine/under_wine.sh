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
# Wine's services would otherwise start with the first program, and keep its output open.
wineserver --persistent </dev/null >/dev/null 2>&1 || true
trap 'wineserver --kill || true' EXIT
wine wineboot </dev/null >"$WINEPREFIX/boot.log" 2>&1 || { cat "$WINEPREFIX/boot.log"; exit 1; }
"$(dirname "$0")/../lib/native.sh" "$1"
