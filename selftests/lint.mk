# SPDX-License-Identifier: GPL-2.0
# Linting and the manual. Included by the top Makefile.

.PHONY: lint lint-all lint-style lint-module lint-warnings lint-clang lint-shell lint-lua lint-python lint-man \
	lint-layers lint-abi lint-fuzzers abi-record docs

WINDOWS_SOURCES := $(WINDOWS_ONLY) $(WINDOWS_PROGRAMS)
USER_SOURCES := $(filter-out $(WINDOWS_SOURCES) $(DOOM_SOURCES),$(shell find userlib selftests -name '*.c' -o -name '*.cpp')) \
	$(wildcard kmod/core/*.c)
SCRIPTS := $(shell find userlib selftests -name '*sh') selftests/vm/init .ci/run \
	$(wildcard debian/*.postinst debian/*.prerm)

lint:
	@+$(VM)/packages.sh build vm test bench lint docs python windows && \
		$(MAKE) -s $(if $(findstring -j,$(MAKEFLAGS)),,-j$$(nproc)) lint-all
	@echo 'lint: clean'

lint-all: lint-style lint-module lint-warnings lint-clang lint-shell lint-lua lint-python lint-man lint-abi docs \
	lint-layers lint-fuzzers $(patsubst %,$(BUILD)/tidy/%.ok,$(USER_SOURCES) $(WINDOWS_SOURCES))

# Version tests belong in compat.h, and the uapi header is also compiled outside the kernel.
lint-style: | $(KSRC)
	perl $(KSRC)/scripts/checkpatch.pl --no-tree --strict --quiet --show-types \
		--ignore LINUX_VERSION_CODE,CONSTANT_COMPARISON,INLINE,MACRO_ARG_PRECEDENCE,PREFER_DEFINED_ATTRIBUTE_MACRO \
		--file kmod/*.[ch] kmod/core/*.[ch] uapi/*.h uapi/linux/*.h

# sparse does not fail the build by itself, so any output is a failure.
lint-module:
	for kernel in $(TEST_KERNELS); do \
		kdir=$(if $(KERNEL_IMAGE),'$(KDIR)',$$($(VM)/fetch.sh $$kernel)/build) && \
		output=$$($(VM)/module.sh "$$kdir" $(BUILD)/lint/kmod-$$kernel W=1 C=2 KCFLAGS=-Werror 2>&1) && \
		[ -z "$$output" ] || { echo "$$output"; exit 1; }; \
		(cd $(BUILD)/lint/kmod-$$kernel && '$(CURDIR)'/selftests/lint/cycles.sh \
			$(patsubst %.c,%.o,$(wildcard kmod/*.c kmod/core/*.c))) || exit; \
	done

lint-warnings: | $(KSRC) $(LUA_ROOT)
	$(MAKE) BUILD=$(BUILD)/lint KSRC=$(KSRC) LUA_ROOT=$(LUA_ROOT) WERROR=1 $(addprefix $(BUILD)/lint/, \
		$(call both,$(addprefix obj/,$(addsuffix .o,$(basename $(filter-out $(PYTHON_SOURCES),$(USER_SOURCES)))))) \
		$(PYTHON_SOURCES:%.c=$(WIDE)/obj/%.o) $(call both,$(LUA_SOURCES:%.c=obj/lua5.1/%.o)) \
		$(call on_windows,objzone.dll $(addprefix obj/,$(addsuffix .o,$(basename $(WINDOWS_PROGRAMS))))))
	for header in userlib/include/*.h userlib/include/objzone/*.h uapi/linux/*.h; do \
		for language in 'c -std=c11' 'c++ -std=c++11'; do \
			$(CC) -x $$language -pedantic -Wall -Wextra -Wconversion -Werror \
				-Iuserlib/include -fsyntax-only $$header || exit; \
		done; \
	done

# The tests use the default clang, which in Debian 12 allows constants that later ones refuse.
# With that system's libstdc++, this one warns of every std::stable_sort().
lint-clang:
	clang++-19 -std=c++17 -Wall -Wextra -Werror -Wno-deprecated-declarations -fsyntax-only \
		-Iuserlib/include -iquote selftests/lib selftests/type/describe_test.cpp

# clang does not find the C++ headers of Debian's mingw by itself.
TIDY_FOR_WINDOWS = --target=$(TRIPLET_win32) $(DLL_FLAGS) $(if $(filter %.cpp,$<),$(addprefix \
	-isystem $(shell $(CXX_win32) -print-file-name=include/c++),/ /$(TRIPLET_win32)))

# These two files are mostly for Lua 5.1.
TIDY_FOR_LUA = $(call lua_flags,x86_64,$(if $(filter userlib/lua/dialect.c userlib/lua/integer.c,$<),lua5.1))

$(BUILD)/tidy/%.ok: % .clang-tidy $(shell find userlib selftests uapi kmod/core -name '*.h' -o -name '*.hpp') | \
		$(KSRC) $(LUA_ROOT) $(MANUAL)
	$(call quiet,TIDY) output=$$(clang-tidy --quiet $< -- $(USER_CPPFLAGS) $(HARNESS_FLAGS) \
		$(if $(filter $(WINDOWS_SOURCES),$<),$(TIDY_FOR_WINDOWS)) -I$(BUILD) $(TIDY_FOR_LUA) $(python_flags) $(if $(filter %.cpp,$<),-std=c++17) \
		2>&1) && touch $@ || { echo "$$output"; exit 1; }

MOST_IN_A_FOLDER := 16
# $(call no_cycles,SOURCES)
no_cycles = selftests/lint/cycles.sh $(1:%.c=$(BUILD)/$(WIDE)/obj/%.o)

lint-layers: $(call built,$(LIBRARIES) $(KEEPER) $(TOOL) $(LUA_MODULES))
	for arch in $(ARCHES); do selftests/lint/layers.sh $(BUILD)/$$arch/obj/userlib/src || exit; done
	$(call no_cycles,$(LIB_SOURCES))
	$(call no_cycles,$(KEEPER_SOURCES) $(call sources,relay))
	$(call no_cycles,$(LUA_SOURCES))
	$(call no_cycles,$(TOOL_SOURCES))
	for folder in $$(find userlib/src -type d); do \
		[ "$$(find "$$folder" -maxdepth 1 -type f | wc -l)" -le $(MOST_IN_A_FOLDER) ] || \
			{ echo "$$folder has more than $(MOST_IN_A_FOLDER) files"; exit 1; }; \
	done

# A keeper has none of these.
MODULE_COMMANDS := NEXT_ZONE FIND_HOLE WAIT

lint-fuzzers:
	for name in $$(sed -n 's/^#define OBJZONE_IOC_\([A-Z_]*\)\s*_IO.*/\1/p' uapi/*.h uapi/linux/*.h); do \
		grep -q "COMMAND($$name)" selftests/kernel/debug/ioctl_fuzz.c && \
		echo $(MODULE_COMMANDS:%=OBJZONE_IOC_%) | grep -qw OBJZONE_IOC_$$name - selftests/host/keeper_fuzz.c || \
			{ echo "a fuzzer lacks OBJZONE_IOC_$$name"; exit 1; }; \
	done

lint-shell:
	shellcheck --external-sources $(SCRIPTS)

lint-lua:
	luacheck --quiet --no-color $(shell find userlib selftests -name '*.lua')

lint-python:
	/usr/bin/python3 -m flake8 --max-line-length 100 Documentation userlib selftests
	mypy --strict --no-error-summary --cache-dir $(BUILD)/mypy Documentation userlib/install/*.py \
		userlib/python/objzone userlib/examples/python

lint-man:
	output=$$(groff -man -ww -z Documentation/man/*.[0-9] 2>&1) && [ -z "$$output" ] || \
		{ echo "$$output"; exit 1; }

lint-abi abi-record: $(call built,$(LIBRARIES))
	@$(VM)/packages.sh lint && selftests/abi/abi.sh $(if $(filter abi-record,$@),record,check)

docs: | $(KSRC)
	@$(VM)/packages.sh docs
	KERNEL_DOC=$(KSRC)/scripts/kernel-doc sphinx-build -q -E -W --keep-going -d $(BUILD)/doctrees \
		Documentation $(BUILD)/html
