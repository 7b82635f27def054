# SPDX-License-Identifier: GPL-2.0
# kbuild reads Kbuild and not this file. See "make help".

KERNEL ?= newest
KDIR ?= /lib/modules/$(shell uname -r)/build
DEMO ?= market
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all help clean module vm demo

VM := selftests/vm

all:

include userlib/arch.mk

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
USER_CPPFLAGS := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 -Iuserlib/include -Iuapi \
	-iquote userlib/src -iquote kmod -Iuserlib/core

# $(call both,PATHS): the paths below each architecture's directory.
both = $(foreach arch,$(ARCHES),$(addprefix $(arch)/,$(1)))
# $(call sources,GROUP)
sources = $(wildcard $(shell sed -n 's/^$(1) //p' userlib/sources.txt))
built = $(addprefix $(BUILD)/,$(1))
# In a recipe: the architecture that the target is for, and its compilers.
target_arch = $(firstword $(subst /, ,$(@:$(BUILD)/%=%)))
cc = $(CC_$(target_arch)) $(ARCH_FLAGS_$(target_arch))
cxx = $(CXX_$(target_arch)) $(ARCH_FLAGS_$(target_arch))
# $(call quiet,LABEL): start a recipe line with this. V=1 shows the command.
quiet = @mkdir -p $(@D); $(if $(V),set -x,printf '  %-5s %s\n' $(1) $@);

compile = $(call quiet,CC) $(cc) -std=gnu11 $(WARNINGS) $(USER_CPPFLAGS) \
	$(LOCAL_FLAGS) $(if $(filter $(CORE_SOURCES),$<),$(CORE_FLAGS)) $(CPPFLAGS) $(CFLAGS) \
	-MMD -MP -c -o $@ $<
compile_cxx = $(call quiet,CXX) $(cxx) -std=c++17 $(WARNINGS) $(USER_CPPFLAGS) \
	$(LOCAL_FLAGS) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<
archive = $(call quiet,AR) rm -f $@ && $(AR) rcs $@ $^
link = $(call quiet,LD) $($(or $(LINKER),cc)) $(LDFLAGS) -o $@ $(filter-out %.map,$^) \
	$(LOCAL_LIBS) $(LIB_LIBS) $(if $(findstring .so,$(@F) $(^F)),,$(PROGRAM_FLAGS_$(target_arch)))

LIB_FLAGS := -fPIC -fvisibility=hidden -fno-semantic-interposition -Wconversion -Wshadow \
	-Wmissing-prototypes

export BUILD KERNEL KERNEL_IMAGE KDIR

# $(call prepare,PACKAGE GROUPS,BUILT FILES): install, and only then build.
prepare = @+$(VM)/packages.sh build $(1) && \
	$(MAKE) -s $(if $(findstring -j,$(MAKEFLAGS)),,-j$$(nproc)) $(call built,$(LIBRARIES) $(TOOL) $(KEEPER) $(2))
# $(call on_keeper,TEXT), on_local and on_module give TEXT if that back end is to run. Only the
# module needs a guest, and so only it can run a cross build.
BACKENDS := keeper local module
is_native := $(filter $(HOST),$(WIDE))
$(if $(filter-out $(BACKENDS),$(BACKEND)),$(error BACKEND is one of $(BACKENDS), not '$(BACKEND)'))
ifneq ($(filter keeper local,$(BACKEND)),)
$(if $(is_native),,$(error BACKEND=$(BACKEND) cannot run a cross build))
endif
ifeq ($(BACKEND),local)
$(if $(filter demo soak bench,$(MAKECMDGOALS)),$(error only 'make test' takes BACKEND=local))
endif
is_chosen = $(filter $(1),$(or $(BACKEND),$(1)))
on_keeper = $(and $(is_native),$(call is_chosen,keeper),$(1))
on_local = $(and $(is_native),$(call is_chosen,local),$(1))
on_module = $(and $(call is_chosen,module),$(1))
NATIVE := selftests/lib/native.sh
# $(call guest,BUILT FILES): run.sh, with those files in the guest.
guest = $(VM)/run.sh $(addprefix -i ,$(1))

include userlib/lua/rules.mk userlib/python/rules.mk userlib/rules.mk userlib/windows.mk userlib/install/rules.mk
include selftests/rules.mk selftests/wine/rules.mk selftests/ports.mk selftests/lint.mk
-include $(shell find $(call built,$(PAIR) $(WINDOWS)) -name '*.d' 2>/dev/null)

all: $(call built,$(LIBRARIES) $(TOOL) $(KEEPER) $(EXAMPLES)) \
	$(and $(filter $(HOST),$(WIDE)),$(wildcard $(KDIR)/Makefile),module)

module:
	@$(VM)/module.sh '$(KDIR)' $(BUILD)/kmod/kdir

# The command reaches the guest's shell as it was typed, dollar signs and all.
unexport RUN
vm: export GUEST_COMMAND := $(value RUN)
vm:
	$(call prepare,vm,$(if $(LUA),$(LUA_GUEST)))
	@$(call guest,$(if $(LUA),$(LUA_GUEST))) -c "$$GUEST_COMMAND" $(addprefix -f ,$(FILES))

ifneq ($(filter doom python wine,$(DEMO)),)
demo: demo-$(DEMO)
else
demo:
	$(if $(DEMO_$(DEMO)),,$(error there is no demo '$(DEMO)': choose from $(DEMOS)))
	$(call prepare,c++,$(EXAMPLES) $(DEMO_FILES_$(DEMO)))
	@$(call on_keeper,echo '== On a keeper' && $(NATIVE) '$(DEMO_$(DEMO))')
	@$(call on_module,echo '== On the module in a guest' && $(VM)/packages.sh vm && \
		$(call guest,$(EXAMPLES) $(DEMO_FILES_$(DEMO))) -c 'cd $$TEST_ROOT && $(DEMO_$(DEMO))')
endif

clean:
	rm -rf $(BUILD)

help:
	@echo 'make             the libraries, keeper, tool and examples, in $(BUILD)/; the module too if KDIR exists'
	@echo 'make module      the module for KDIR, by default the running kernel'
	@echo 'make lua         the Lua module in both widths'
	@echo 'make python      the Python package, in $(BUILD)/$(WIDE)/python/; bench-python is its benchmark'
	@echo 'make windows     objzone.dll in both widths, for Wine, in $(BUILD)/win32/ and win64/'
	@echo 'make deb         Debian packages for both widths, in $(BUILD)/deb/'
	@echo 'make install     below DESTDIR and PREFIX (/usr/local); LUA=1 adds Lua; also uninstall'
	@echo 'make demo        a game with a 32-bit front and a 64-bit host; DEMO: $(DEMOS)'
	@echo 'make test        every test, on a keeper, on local zones and on the oldest and newest kernel that apt offers; TESTS=name picks some'
	@echo 'make test-ports  the core and a test of each layer, on Linux 7 and on arm64, and then the next two'
	@echo 'make test-systems a build on Debian 11, one with LTO, and a run under qemu-user'
	@echo 'make test-source the latest commit, taken from a git URL by CMake and by pip'
	@echo 'make test-wine   the tests of objzone.dll; bench-wine is its benchmark'
	@echo 'make test-debug  the tests and fault injection, on a kernel with KASAN and lockdep'
	@echo 'make test-deb    install, use and remove the packages in a fresh Debian guest'
	@echo 'make soak        10,000 kills, and a kill at every instruction of the slow paths'
	@echo 'make fuzz        the fuzzers, each for FUZZ_SECONDS; SEED=n picks another run'
	@echo "make vm          a shell in a guest, or RUN='command' with FILES='a b'; LUA=1 adds lua32 and lua64"
	@echo 'make lint        checkpatch, sparse, clang-tidy, shellcheck, luacheck, warnings, layers, ABI, manual'
	@echo 'make abi-record  record additions to the ABI'
	@echo 'make bench       benchmarks beside peers; BENCH=name picks some, and BASE=commit adds that library'
	@echo 'make docs        the manual, in $(BUILD)/html/'
	@echo 'make clean'
	@echo
	@echo 'demo, test and bench run on a keeper here and on the module in a guest. BACKEND=keeper or module picks one; test also takes local.'
	@echo 'Guests run KERNEL=newest, a version such as 6.1 or 7, debug, or KERNEL_IMAGE=path with KDIR=path.'
	@echo "ARCHES='$(ARM)' builds for those, and runs them; KERNEL=newest-16k has 16 KiB pages."
	@echo 'Targets that need packages say which, and install them.'
