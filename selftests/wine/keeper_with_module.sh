#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
LD_PRELOAD=$TEST_ROOT/64/selftests/wine/fake_device.so exec "$TEST_ROOT/64/objzone-keeper" "$@"
