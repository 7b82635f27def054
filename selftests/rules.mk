# SPDX-License-Identifier: GPL-2.0
# The tests and the benchmarks. Included by the top Makefile.

.PHONY: test bench

# Where the kernel's test harness and checkpatch are. Any recent source tree will do.
KSRC ?= $(BUILD)/linux-source
TEST_KERNELS ?= $(if $(KERNEL_IMAGE)$(filter command line,$(origin KERNEL)),$(KERNEL),6.1 6.12)

TESTS ?= $(patsubst selftests/%_test,%,$(basename $(wildcard selftests/*_test.c*)))
TEST_GEN_PROGS := $(call both,$(TESTS:%=selftests/%_test))
TEST_GEN_FILES := $(EXAMPLES) tap.sh
HOST_PROGS := $(call both,host/firstfit_test host/header_test)
BENCH_PROGS := $(call both,$(patsubst selftests/%.cpp,%,$(wildcard selftests/bench/*.cpp)))

HARNESS_FLAGS := -isystem $(KSRC)/tools/testing/selftests
HOST_FLAGS := -Iselftests/host/shim -Ikmod -fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/linux-source:
	@mkdir -p $(@D) && source=$$($(VM)/fetch.sh source) && ln -sfn "$$source" $@

$(BUILD)/tap.sh: selftests/tap.sh
	$(call quiet,CP) cp $< $@

define selftest_rules
$(1)/obj/selftests/%.o: LOCAL_FLAGS := $(HARNESS_FLAGS)
$(patsubst %.c,$(1)/obj/%.o,$(wildcard selftests/*.c selftests/host/*.c)): | $(KSRC)

$(1)/selftests/%: $(1)/obj/selftests/%.o $(1)/obj/selftests/helpers.o $(1)/libobjzone.a
	$$(link)

$(1)/selftests/cxx_test: private LINKER := $(CXX)
$(1)/selftests/cxx_test: $(1)/obj/selftests/cxx_test.o $(1)/libobjzone.so
	$$(link)

$(1)/obj/selftests/host/%.o $(1)/obj/kmod/%.o: LOCAL_FLAGS := $(HARNESS_FLAGS) $(HOST_FLAGS)
# Without PIE, the sanitizers work whatever the host's address randomization.
$(1)/host/%: private LOCAL_LIBS := -fsanitize=address,undefined -no-pie
$(1)/host/%: $(1)/obj/selftests/host/%.o $(1)/obj/kmod/firstfit.o
	$$(link)

$(1)/obj/selftests/bench/%.o: LOCAL_FLAGS := -DNDEBUG
$(1)/bench/%: private LINKER := $(CXX)
$(1)/bench/%: $(1)/obj/selftests/bench/%.o $(1)/libobjzone.a
	$$(link)
endef

$(foreach arch,$(ARCHES),$(eval $(call selftest_rules,$(BUILD)/$(arch))))

# Listed after libc, mimalloc does not replace malloc. Debian has no i386 multilib build of it.
$(BUILD)/x86_64/bench/%: private LOCAL_LIBS := -Wl,--no-as-needed -l:libstdc++.so.6 -l:libc.so.6 -lmimalloc

# $(call run_guest_tests,KERNEL,PROGRAMS,ENVIRONMENT)
run_guest_tests = echo '== Linux $(if $(KERNEL_IMAGE),at KERNEL_IMAGE,$(1))'; \
	KERNEL=$(1) $(call guest,$(sort $(2)) $(TEST_GEN_FILES)) \
		-c 'cd /opt/objzone && $(3) ./tap.sh $(2)' || echo 'Bail out! The guest failed.';

test:
	$(call prepare,vm test,$(HOST_PROGS) $(TEST_GEN_PROGS) $(TEST_GEN_FILES))
	@{ echo '== host'; selftests/tap.sh $(call built,$(HOST_PROGS)); \
	   $(foreach kernel,$(TEST_KERNELS),$(call run_guest_tests,$(kernel),$(TEST_GEN_PROGS))) \
	} | awk -f selftests/totals.awk

bench:
	$(call prepare,vm test bench,$(BENCH_PROGS))
	@VM_TIMEOUT=3600 VM_MEMORY=3G $(call guest,$(BENCH_PROGS)) \
		-c 'cd /opt/objzone $(foreach program,$(BENCH_PROGS),&& $(program) $(BENCH))'
