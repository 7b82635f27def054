#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The Python package, on a keeper and on local zones.

built=$(realpath "${BUILD:-build}")
OBJZONE_DIR=$(mktemp -d)
trap 'rm -rf "$OBJZONE_DIR"' EXIT
export OBJZONE_DIR OBJZONE_BACKEND=keeper PYTHONPATH=$built/x86_64/python PYTHONDONTWRITEBYTECODE=1
LD_LIBRARY_PATH=$built/x86_64/asserts "${PYTHON:-/usr/bin/python3}" -X dev "$PWD"/selftests/host/python/{harness,*_test}.py
