#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Taking the latest commit from a git URL with CMake and with pip, with nothing of ours installed.

# The tests are found by their names.
# shellcheck disable=SC2317

# shellcheck source=selftests/host/harness.sh
. "$(dirname "$0")/../host/harness.sh"
unset MAKEFLAGS MAKELEVEL BUILD
export OBJZONE_DIR=$work/zones OBJZONE_BACKEND=keeper

test_cmake_fetches_it_and_the_program_runs_from_its_build_tree()
{
	mkdir 'my game' && cd 'my game' || return
	cp "$built/manual/hello.c" .
	sed -e "s|GIT_REPOSITORY .*|GIT_REPOSITORY \"file://$top\"|" -e "s|GIT_TAG .*|GIT_TAG $(git -C "$top" rev-parse HEAD)|" \
		"$built/manual/fetch.cmake" >CMakeLists.txt
	printf '%s\n' 'add_executable(static hello.c)' 'target_link_libraries(static objzone::static)' >>CMakeLists.txt
	for width in 32 64; do
		cmake -B "$width" -DCMAKE_C_FLAGS="-m$width"
		cmake --build "$width" -j "$(nproc)"
	done
	32/hello | grep '32-bit: visit 1'
	64/hello | grep '64-bit: visit 2'
	rm -r "$OBJZONE_DIR"
	32/static | grep '32-bit: visit 1'
}

test_a_wheel_from_a_git_url_carries_the_library_and_the_keeper()
{
	"${PYTHON:-/usr/bin/python3}" -m venv --system-site-packages --without-pip venv
	venv/bin/python -m pip wheel --no-build-isolation --no-index "git+file://$top#subdirectory=userlib/python"
	venv/bin/python -m pip install --no-index objzone-*.whl
	[ "$(venv/bin/python "$built/manual/guild.py")" = "3 ['anvil', 'nail']" ]
	ls venv/lib/*/site-packages/objzone/{py.typed,_core.pyi}
}

run_tests source
