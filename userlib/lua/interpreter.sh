#!/bin/sh
# SPDX-License-Identifier: MIT
#
# The commands lua32 and lua64 of the demos and the tests: an interpreter of that width, which finds
# the module that has been built. $WHICH_LUA is lua5.1 or luajit, or by default lua5.4.

case ${WHICH_LUA:=lua5.4} in
lua5.4) build=lua ;;
*) build=lua5.1 ;;
esac
folder=$TEST_ROOT/${0##*lua}/$build
LUA_CPATH="$folder/?.so" exec "$folder/$WHICH_LUA" "$@"
