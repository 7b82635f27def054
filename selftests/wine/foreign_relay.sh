#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# As "objzone-keeper --relay FILE", this writes the greeting of a relay of protocol 7.
printf '\7\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0' >"$2"
