# SPDX-License-Identifier: GPL-2.0
# The tests and the benchmarks. Included by the top Makefile.

.PHONY: test test-debug test-deb test-source soak fuzz bench

# Where the kernel's test harness, checkpatch and kernel-doc are. Any recent source tree will do.
KSRC ?= $(BUILD)/linux-source
TEST_KERNELS ?= $(if $(KERNEL_IMAGE)$(filter command line,$(origin KERNEL)),$(KERNEL),$(offered_kernels))
# Without apt, the attempt to fetch "newest" says what to do.
offered_kernels = $(if $(shell command -v apt-get),$(or $(shell cat "$$(WIDE=$(WIDE) $(VM)/fetch.sh series)/tested"), \
	$(error cannot tell which kernels apt offers)),newest)

# The core and a test of each layer. The whole suite is for x86, so arm64 runs these.
PORT_TESTS := ioctl_block ioctl_name ioctl_wait ioctl_zone isolation module alloc object width \
	zone/zone view type save sync/sync sync/tx cancel call proxy container/container link/link pool tool backend death restore peers native align
ifeq ($(WIDE),arm64)
TESTS ?= $(PORT_TESTS)
endif

SEED ?= 1
FUZZ_SECONDS ?= 60
# An emulated guest is far slower, so there the tests repeat less.
GUEST_DIVISOR ?= 5

# The examples that the README and the manual show, as files.
MANUAL := $(BUILD)/manual/.complete
MANUAL_CXX := $(addsuffix ++,game quest guild level count bank patch undo)

GUEST_TESTS := $(filter-out selftests/host/% selftests/install/% selftests/wine/%, \
	$(basename $(wildcard selftests/*/*_test.*)))
# The tests of selftests/lua run on the other interpreters too, as if each of those had a folder.
OTHER_LUAS := lua5.1 luajit
OTHER_LUA_TESTS := $(foreach lua,$(OTHER_LUAS),$(patsubst selftests/lua/%,selftests/$(lua)/%,$(filter selftests/lua/%,$(GUEST_TESTS))))
GUEST_TESTS += $(OTHER_LUA_TESTS)
# TESTS names programs, folders or both.
tests_named = $(or $(filter %/$(1)_test selftests/$(1)/%,$(GUEST_TESTS)),$(error there is no test '$(1)'))
CHOSEN_TESTS := $(if $(TESTS),$(sort $(foreach name,$(TESTS),$(call tests_named,$(name)))),$(GUEST_TESTS))
TEST_GEN_PROGS := $(call both,$(filter-out selftests/keeper/%,$(CHOSEN_TESTS)))
KEEPER_PROGS := $(call both,$(filter-out selftests/kernel/%,$(CHOSEN_TESTS)))
# A storm starts workers of both widths, so each back end needs only one of its two drivers.
MODULE_PROGS := $(filter-out $(NARROW)/%storm_test,$(TEST_GEN_PROGS))
# A guest is slow, so there those interpreters run only the script that is about shared zones, unless TESTS asks.
MODULE_PROGS := $(filter-out $(if $(TESTS),,$(call both,$(filter-out %/script_test,$(OTHER_LUA_TESTS)))),$(MODULE_PROGS))
# The 64-bit builds of these get a keeper with assertions, AddressSanitizer and UBSan. Their 32-bit
# builds, and all other programs, get the one that is shipped.
SANITIZED_TESTS := heap/% type/% value/% object/% container/% sync/% rpc/% link/% pool/% save/% rewind/% \
	keeper/hostile_test stress/%storm_test
SANITIZED_PROGS := $(filter $(SANITIZED_TESTS:%=$(WIDE)/selftests/%),$(KEEPER_PROGS))
SANITIZED_KEEPER := $(WIDE)/host/objzone-keeper
PLAIN_KEEPER_PROGS := $(filter-out $(SANITIZED_PROGS) %/users_test,$(KEEPER_PROGS))
# These are about shared zones throughout; local_test compares one with a local zone. All other
# programs run on local zones too, without their cases that are named shared__.
SHARED_TESTS := kernel/% keeper/% stress/% tool/% examples/examples_test container/model_test \
	heap/walk_test heap/width_test link/link_race_test rpc/launch_test rpc/peer_test \
	zone/backend_test zone/core_file_test zone/life_test zone/local_test zone/view_test
LOCAL_PROGS := $(call both,$(filter-out $(SHARED_TESTS:%=selftests/%),$(CHOSEN_TESTS)))
# With no keeper to start, a case that opens another kind of zone fails, and cannot pass for local.
LOCAL_SETTINGS := TEST_LOCAL=1 OBJZONE_BACKEND=keeper OBJZONE_KEEPER=/no/keeper
# The cases that need root run in a guest, on a keeper too.
ROOT_TESTS := $(basename $(shell grep -l as_root__ selftests/*/*_test.c))
ROOT_PROGS := $(filter $(call both,$(ROOT_TESTS)),$(KEEPER_PROGS))
# Only these depend on what the module asks of the kernel, so only they run on older kernels too.
KERNEL_SIDE := $(foreach name,kernel life,$(call both,$(call tests_named,$(name))))
SAVES := $(patsubst selftests/%,%,$(wildcard selftests/saves/*.ozs))
TEST_GEN_FILES := $(call both,asserts/$(SONAME)) $(EXAMPLES) $(DEMO_FILES_market) \
	$(call both,$(addprefix selftests/,zone/embedded.so link/plugin.so link/static_plugin.so)) \
	$(DEMO_FILES_lua) lua/script_test.lua lua/table_test.lua lua/value_test.lua lua/migrate_test.lua lua/rewind_test.lua \
	lua/harness.lua container/worker.lua \
	$(call both,selftests/container/worker selftests/upgrade/kinds selftests/upgrade/kinds++) \
	upgrade/kinds.lua lib/tap.sh $(SAVES) \
	manual $(call both,$(addprefix manual/,hello spawn strike ring vm guild $(MANUAL_CXX)))
DEBUG_PROGS := $(call both,selftests/kernel/debug/fault_test selftests/kernel/debug/swap_test)
# The debug kernel writes no core files, and would take hours to single-step through user code.
ON_DEBUG_KERNEL := $(filter-out %/core_file_test %step_test,$(MODULE_PROGS))
FUZZ_PROGS := $(call both,selftests/kernel/debug/ioctl_fuzz)
LEAK_TEST := kernel/debug/leak_test.sh
STORMS := $(basename $(wildcard selftests/stress/*storm_test.c))
SOAK_PROGS := $(call both,selftests/stress/step_test selftests/stress/split_step_test selftests/stress/tx_step_test) $(STORMS:%=x86_64/%)
SOAK_SETTINGS := STORM_KILLS=10000 STEP_STRIDE=1 TX_STEP_KILLS=40 TEST_TIMEOUT=2400
HOST_PROGS := $(call both,host/core_test host/firstfit_test host/header_test host/parser_test host/scribble_test)
HOST_FILES := $(PYTHON_FILES) $(call both,examples/python/host)
BENCH_PROGS := $(call both,$(patsubst selftests/%.cpp,%,$(wildcard selftests/bench/*.cpp)))

CXX_PROGS := selftests/abi/cxx_test selftests/container/hpp_test selftests/container/worker \
	selftests/container/standard_test selftests/sync/reach_test selftests/type/describe_test selftests/upgrade/kinds++ \
	selftests/rewind/cxx_rewind_test selftests/type/pointers_test
LUA_TEST := selftests/lua/lua_test
LUA_BENCHES := bench/script_bench bench/program_bench
LUA_HOSTS := $(LUA_TEST) $(addprefix selftests/,$(LUA_BENCHES))

# What the tests run has its assertions on. For the library that is a second build, in asserts/.
ASSERTS := -DOBJZONE_ASSERTS
HARNESS_FLAGS := -isystem $(KSRC)/tools/testing/selftests -iquote selftests/lib $(ASSERTS)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
HOST_FLAGS := $(HARNESS_FLAGS) -fno-strict-aliasing $(SANITIZE)
FUZZ_CC := clang -O1 -g -fsanitize=fuzzer $(SANITIZE) $(ASSERTS) $(USER_CPPFLAGS)

$(BUILD)/linux-source:
	@mkdir -p $(@D) && source=$$($(VM)/fetch.sh source) && ln -sfn "$$source" $@

$(BUILD)/%.sh: selftests/%.sh
	$(call quiet,CP) cp $< $@
$(BUILD)/%.lua: selftests/%.lua
	$(call quiet,CP) cp $< $@
$(BUILD)/%.ozs: selftests/%.ozs
	$(call quiet,CP) cp $< $@

$(MANUAL): selftests/examples/extract.awk README.md $(wildcard Documentation/*.rst)
	$(call quiet,GEN) rm -f $(@D)/* && awk -v out=$(@D) -f $^ && touch $@
$(BUILD)/manual: $(MANUAL) ;

define selftest_rules
$(1)/manual/%: $(MANUAL) $(1)/libobjzone.a
	$$(call quiet,CC) $$(cc) -Wall -Wextra -Werror -Iuserlib/include -o $$@ \
		$(BUILD)/manual/$$*.c $(1)/libobjzone.a $(LIB_LIBS) $(PROGRAM_FLAGS_$(2))
$(MANUAL_CXX:%=$(1)/manual/%): $(1)/manual/%++: $(MANUAL) $(1)/libobjzone.a $(wildcard userlib/include/*.hpp userlib/include/*/*/*.hpp)
	$$(call quiet,CXX) $$(cxx) -std=c++17 -Wall -Wextra -Werror -Iuserlib/include -o $$@ \
		$(BUILD)/manual/$$*.cpp $(1)/libobjzone.a $(LIB_LIBS) $(PROGRAM_FLAGS_$(2))
$(1)/obj/selftests/examples/manual_test.o: CPPFLAGS += -I$(BUILD)
$(1)/obj/selftests/examples/manual_test.o: $(MANUAL)

$(1)/obj/selftests/%.o: LOCAL_FLAGS := $(HARNESS_FLAGS)
$(patsubst %.c,$(1)/obj/%.o,$(wildcard selftests/*/*.c selftests/*/*/*.c)): | $(KSRC)

# Like any program of 1.1, this gives a field only the members that it had then.
$(1)/obj/selftests/upgrade/kinds.o: LOCAL_FLAGS := -Wno-missing-field-initializers
$(1)/obj/asserts/%.o: LOCAL_FLAGS := $(LIB_FLAGS) -fexceptions $(ASSERTS)
$(1)/obj/asserts/userlib/src/%.o: override CFLAGS += -fno-lto
$(1)/obj/asserts/%.o: %.c | $(COMPILER_$(2))
	$$(compile)
$(1)/asserts/libobjzone.a: $(LIB_SOURCES:%.c=$(1)/obj/asserts/%.o)
	$$(archive)
$(1)/asserts/$(SONAME): private LOCAL_LIBS := -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete \
	-Wl,--version-script,$(VERSION_SCRIPT)
$(1)/asserts/$(SONAME): $(patsubst %.c,$(1)/obj/asserts/%.o,$(LIB_SOURCES) $(SHARED_ONLY)) \
		$(VERSION_SCRIPT)
	$$(link)

$(1)/selftests/%: $(1)/obj/selftests/%.o $(1)/obj/selftests/lib/helpers.o $(1)/asserts/libobjzone.a
	$$(link)

$(1)/selftests/zone/native_test: private LOCAL_LIBS := -no-pie -Wl,--build-id

$(1)/obj/selftests/zone/embedded.o $(1)/obj/selftests/link/plugin.o: LOCAL_FLAGS := -fPIC
$(1)/selftests/%.so: private LOCAL_LIBS := -shared -Wl,--exclude-libs,ALL
$(1)/selftests/zone/embedded.so: private LOCAL_LIBS := -shared
$(1)/selftests/zone/embedded.so: $(1)/obj/selftests/zone/embedded.o $(1)/asserts/libobjzone.a
	$$(link)
$(1)/selftests/link/static_plugin.so: $(1)/obj/selftests/link/plugin.o $(1)/asserts/libobjzone.a
	$$(link)
$(1)/selftests/link/plugin.so: $(1)/obj/selftests/link/plugin.o $(1)/libobjzone.so
	$$(link)
$(1)/selftests/link/plugin_test: $(1)/obj/selftests/link/plugin_test.o $(1)/obj/selftests/lib/helpers.o $(1)/libobjzone.so
	$$(link)

$(LUA_HOSTS:%=$(1)/obj/%.o): CPPFLAGS += $(call lua_flags,$(2))
$(LUA_HOSTS:%=$(1)/obj/%.o): | $(LUA_ROOT)
$(addprefix $(1)/,$(LUA_TEST) $(LUA_BENCHES)): $(1)/libobjzone-lua.a
$(LUA_BENCHES:%=$(1)/%): private LOCAL_LIBS := $(1)/libobjzone.a $(call lua_library,$(2))
$(1)/$(LUA_TEST): private LOCAL_LIBS := $(1)/asserts/libobjzone.a $(call lua_library,$(2))
$(1)/obj/selftests/lua5.1/lua_test.o: CPPFLAGS += $(call lua_flags,$(2),lua5.1)
$(1)/obj/selftests/luajit/lua_test.o: CPPFLAGS += $(call lua_flags,$(2),luajit-2.1)
$(OTHER_LUAS:%=$(1)/obj/selftests/%/lua_test.o): $(LUA_TEST).c | $(KSRC) $(LUA_ROOT)
	$$(compile)
$(OTHER_LUAS:%=$(1)/selftests/%/lua_test): $(1)/libobjzone-lua5.1.a
$(1)/selftests/lua5.1/lua_test: private LOCAL_LIBS := $(1)/asserts/libobjzone.a $(call lua_library,$(2),lua5.1)
$(1)/selftests/luajit/lua_test: private LOCAL_LIBS := $(1)/asserts/libobjzone.a $(call lua_library,$(2),luajit-5.1)
$(foreach lua,lua $(OTHER_LUAS),$(patsubst selftests/lua/%.lua,$(1)/selftests/$(lua)/%,$(wildcard selftests/lua/*_test.lua))):
	$$(call quiet,GEN) printf '#!/bin/sh\nWHICH_LUA=%s exec lua$(WIDTH_$(2)) "$$$$TEST_ROOT/lua/$$(@F).lua"\n' \
		'$$(filter $(OTHER_LUAS),$$(notdir $$(@D)))' >$$@ && chmod +x $$@

$(CXX_PROGS:%=$(1)/%): private LINKER := cxx
$(CXX_PROGS:%=$(1)/%): $(1)/%: $(1)/obj/%.o $(1)/libobjzone.$(if $(filter -static,$(PROGRAM_FLAGS_$(2))),a,so)
	$$(link)

$(1)/obj/selftests/host/%.o: LOCAL_FLAGS := $(HOST_FLAGS)
# Without PIE, the sanitizers work whatever the host's address randomization.
$(1)/host/%: private LOCAL_LIBS := -fsanitize=address,undefined -no-pie
$(1)/host/%: $(1)/obj/selftests/host/%.o
	$$(link)

$(1)/obj/sanitized/%.o: LOCAL_FLAGS := $(HARNESS_FLAGS) $(SANITIZE)
$(KEEPER_SOURCES:%.c=$(1)/obj/sanitized/%.o): LOCAL_FLAGS := $(HOST_FLAGS)
$(1)/obj/sanitized/%.o: %.c | $(KSRC)
	$$(compile)
$(1)/host/parser_test: $(patsubst %.c,$(1)/obj/sanitized/%.o,selftests/host/parser_test.c $(LIB_SOURCES))
	$$(link)

$(1)/host/objzone-keeper: $(KEEPER_SOURCES:%.c=$(1)/obj/sanitized/%.o) $(RELAY)
	$$(link)

$(1)/obj/small_fit.o: LOCAL_FLAGS := $(HOST_FLAGS) -include selftests/host/small_fit.h
$(1)/obj/small_fit.o: kmod/core/firstfit.c
	$$(compile)
$(1)/host/firstfit_test: $(1)/obj/small_fit.o
$(1)/host/core_test $(1)/host/scribble_test: $(CORE_SOURCES:%.c=$(1)/obj/sanitized/%.o)

$(1)/obj/selftests/bench/%.o: LOCAL_FLAGS := -DNDEBUG
$(1)/bench/%: private LINKER := cxx
$(1)/bench/game_bench: private LOCAL_LIBS := -Wl,--wrap=oz_mailbox_call
$(1)/bench/%: $(1)/obj/selftests/bench/%.o $(1)/libobjzone.a
	$$(link)
endef

$(foreach arch,$(ARCHES),$(eval $(call selftest_rules,$(BUILD)/$(arch),$(arch))))

$(BUILD)/parser_fuzz: selftests/host/parser_fuzz.c selftests/host/parser.h $(LIB_SOURCES) \
		$(wildcard userlib/src/*/*.h)
	$(call quiet,CC) $(FUZZ_CC) $(CORE_FLAGS) -o $@ $(filter %.c,$^) $(LIB_LIBS)

$(BUILD)/keeper_fuzz: selftests/host/keeper_fuzz.c $(filter-out %/main.c,$(KEEPER_SOURCES)) \
		$(addprefix userlib/src/os/linux/,threads.c files.c memory_room.c) $(wildcard userlib/keeper/*.h kmod/core/*.h) userlib/src/zone/backend/protocol.h
	$(call quiet,CC) $(FUZZ_CC) $(CORE_FLAGS) -o $@ $(filter %.c,$^)

# Listed after libc, mimalloc does not replace malloc. Debian has no i386 multilib build of it.
$(BUILD)/x86_64/bench/%: private LIB_LIBS += -Wl,--no-as-needed -l:libstdc++.so.6 -l:libc.so.6 -lmimalloc

# $(call run_guest_tests,KERNEL,PROGRAMS,ENVIRONMENT)
# A program may start its other width, so the guest has both.
guest_title = Linux $(if $(KERNEL_IMAGE),at KERNEL_IMAGE,$(1))$(if $(findstring =keeper,$(2)), on a keeper)
with_other_width = $(sort $(1) $(patsubst $(WIDE)/%,$(NARROW)/%,$(1)))
run_guest_tests = $(if $(2),echo '== $(call guest_title,$(1),$(3))'; \
	KERNEL=$(1) $(call guest,$(call with_other_width,$(2)) $(TEST_GEN_FILES)) \
		-c 'cd /opt/objzone && SEED=$(SEED) $(3) lib/tap.sh $(2)' || \
		echo 'Bail out! The guest failed.';)
# $(call run_native_tests,TITLE,PROGRAMS,ENVIRONMENT)
run_native_tests = $(if $(2),echo '== $(1)'; $(NATIVE) 'SEED=$(SEED) $(3) lib/tap.sh $(2)';)
totals := awk -f selftests/lib/totals.awk

scaled := TEST_DIVISOR=$(GUEST_DIVISOR)
newest_kernel = $(lastword $(TEST_KERNELS))
host_runs = $(if $(TESTS),,echo '== host'; SEED=$(SEED) \
	selftests/lib/tap.sh $(call built,$(HOST_PROGS)) selftests/host/*_test.sh;)
keeper_runs = $(call run_native_tests,keeper,$(PLAIN_KEEPER_PROGS)) \
	$(call run_native_tests,sanitized keeper,$(SANITIZED_PROGS), \
		OBJZONE_KEEPER=$$TEST_ROOT/$(SANITIZED_KEEPER))
local_run = $(call run_native_tests,local,$(LOCAL_PROGS),$(LOCAL_SETTINGS))
root_run = $(call run_guest_tests,$(KERNEL),$(ROOT_PROGS), \
	OBJZONE_BACKEND=keeper TEST_ONLY_ROOT=1 $(scaled))
older_kernel_runs = $(foreach kernel,$(filter-out $(newest_kernel),$(TEST_KERNELS)), \
	$(call run_guest_tests,$(kernel),$(if $(TESTS),$(MODULE_PROGS),$(KERNEL_SIDE)),$(scaled)))

# Without KVM, the newest kernel's guest takes about as long as all other runs together.
long_run = $(if $(call on_module,yes),$(call run_guest_tests,$(newest_kernel),$(MODULE_PROGS),$(scaled)))
other_runs = $(host_runs) $(call on_keeper,$(keeper_runs)) $(call on_local,$(local_run)) \
	$(if $(BACKEND),,$(root_run)) $(if $(call on_module,yes),$(older_kernel_runs))

# So it runs beside them, and its output follows theirs. A job in the background would outlive
# Ctrl-C, so the two are a pipeline, and the first tells the second its process id.
test:
	$(call prepare,test python $(call on_module,vm),$(if $(TESTS),,$(HOST_PROGS) $(HOST_FILES)) $(TEST_GEN_FILES) \
		$(LUA_MODULES) $(KEEPER_PROGS) $(call on_keeper,$(SANITIZED_KEEPER)) \
		$(call on_module,$(TEST_GEN_PROGS)))
	@log=$$(mktemp) && trap 'rm "$$log"' EXIT && \
	{ sh -c 'echo $$PPID'; exec >"$$log"; $(long_run) } | \
	{ read -r guest; exec </dev/null; $(other_runs) tail -n +1 -f --pid="$$guest" "$$log"; } | \
	$(totals)

test test-deb fuzz bench: export VM_TIMEOUT ?= 3600
test-debug soak: export VM_TIMEOUT ?= 10800
test test-debug test-port soak fuzz: export VM_ASSERTS := 1

test-debug:
	$(call prepare,vm test debug,$(TEST_GEN_PROGS) $(DEBUG_PROGS) $(TEST_GEN_FILES) $(LEAK_TEST))
	@{ $(call run_guest_tests,debug,$(ON_DEBUG_KERNEL) $(DEBUG_PROGS) $(LEAK_TEST),TEST_DIVISOR=20 TEST_TIMEOUT=2400) \
	} | $(totals)

test-deb:
	$(call prepare,vm test deb deb-test,manual)
	@+$(MAKE) deb && $(VM)/fetch.sh debian >/dev/null
	@selftests/lib/tap.sh selftests/install/deb_test.sh | $(totals)

test-source:
	$(call prepare,test python wheel,manual)
	@selftests/lib/tap.sh selftests/install/source_test.sh | $(totals)

soak:
	$(call prepare,test $(call on_module,vm),$(SOAK_PROGS) $(STORMS:%=i386/%) $(TEST_GEN_FILES))
	@{ $(call on_keeper,$(call run_native_tests,keeper,$(SOAK_PROGS),$(SOAK_SETTINGS))) \
	   $(call on_module,$(call run_guest_tests,$(KERNEL),$(SOAK_PROGS),$(SOAK_SETTINGS))) \
	} | $(totals)

FUZZ_FLAGS := -seed=$(SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=60 -verbosity=0 -print_final_stats=1 \
	-artifact_prefix=$(BUILD)/

fuzz:
	$(call prepare,vm test debug,parser_fuzz keeper_fuzz $(WIDE)/selftests/type/rich_save $(FUZZ_PROGS) $(TEST_GEN_FILES) $(LEAK_TEST))
	rm -rf $(BUILD)/corpus && cp -r selftests/saves $(BUILD)/corpus
	$(BUILD)/$(WIDE)/selftests/type/rich_save $(BUILD)/corpus/rich.ozs
	$(BUILD)/parser_fuzz $(FUZZ_FLAGS) $(BUILD)/corpus
	FUZZ_MIGRATION=1 OBJZONE_BACKEND=keeper OBJZONE_KEEPER=$(BUILD)/$(WIDE)/objzone-keeper \
		$(BUILD)/parser_fuzz $(FUZZ_FLAGS) $(BUILD)/corpus
	$(BUILD)/keeper_fuzz $(FUZZ_FLAGS)
	@{ $(call run_guest_tests,debug,$(firstword $(FUZZ_PROGS)) $(LEAK_TEST), \
		FUZZ_SECONDS=$(FUZZ_SECONDS)) } | $(totals)

# With BASE=commit, each of these is followed on a keeper by its build with that commit's library.
BASE_PROGS := $(if $(BASE),$(call both,$(foreach name,alloc game program save,bench/$(name)_bench)))
on_base = $(if $(filter $(1),$(BASE_PROGS)),&& base/build/$(1) $(BENCH) | sed s/objzone/base/)
# $(call bench_commands,FUNCTION): the function gives what follows each program.
bench_commands = export SEED=$(SEED) $(if $(ROUNDS),ROUNDS=$(ROUNDS)) $(if $(SIZES),SIZES=$(SIZES)) \
	$(foreach program,$(BENCH_PROGS),&& $(program) $(BENCH) $(if $(1),$(call $(1),$(program))))
bench:
	$(call prepare,test bench $(call on_module,vm),$(BENCH_PROGS))
	@$(if $(BASE),selftests/bench/base.sh '$(BASE)' $(BUILD)/base $(BASE_PROGS))
	@$(call on_keeper,echo '== On a keeper' && $(NATIVE) '$(call bench_commands,on_base)')
	@$(call on_module,echo '== On the module in a guest' && \
		VM_MEMORY=3G $(call guest,$(BENCH_PROGS)) -c 'cd $$TEST_ROOT && $(call bench_commands)')
