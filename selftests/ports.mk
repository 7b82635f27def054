# SPDX-License-Identifier: GPL-2.0
# The tests on Linux 7, on arm64, on other systems and under Wine. Included by the top Makefile.

.PHONY: test-ports test-port test-systems

# The host tests run on the machine that builds them, and are written for x86.
ifeq ($(WIDE),arm64)
HOST_PROGS :=
endif

EXCHANGE := selftests/save/exchange
PORT_KEEPER_PROGS := $(filter %/alloc_test %/sync_test %/save_test %/death_test,$(KEEPER_PROGS))
PORT_PROGS := $(TEST_GEN_PROGS) $(if $(THEIR_SAVE),$(call both,$(EXCHANGE)))

# One guest of test-ports. It checks THEIR_SAVE, if there is one, and leaves its own in OUR_SAVE.
test-port: export VM_TIMEOUT ?= 3600
test-port:
	$(call prepare,vm test,$(PORT_PROGS) $(PORT_KEEPER_PROGS) $(WIDE)/$(EXCHANGE) $(TEST_GEN_FILES))
	@echo '== Linux $(KERNEL) on $(WIDE)'
	@{ $(call guest,$(sort $(PORT_PROGS) $(PORT_KEEPER_PROGS) $(WIDE)/$(EXCHANGE)) $(TEST_GEN_FILES)) \
		$(addprefix -f ,$(THEIR_SAVE)) -c 'cd /opt/objzone && \
		TEST_ROLE=print_save 64/$(EXCHANGE) && export SEED=$(SEED) $(scaled) && lib/tap.sh $(PORT_PROGS) && \
		OBJZONE_BACKEND=keeper lib/tap.sh $(PORT_KEEPER_PROGS)' || \
		echo 'Bail out! The guest failed.'; } | sed -u -e '/^save: /!b' -e 'w $(OUR_SAVE).txt' -e d
	@cut -d' ' -f2 $(OUR_SAVE).txt | base64 -d >$(OUR_SAVE)

test-systems:
	$(call prepare,systems,$(MANUAL:$(BUILD)/%=%))
	@$(VM)/fetch.sh debian-11 >/dev/null
	@{ echo '== Systems'; selftests/lib/tap.sh selftests/install/systems_test.sh; } | $(or $(TOTALS),$(totals))

# $(call port,ARCHES,KERNEL,OTHER SETTINGS)
port = $(MAKE) test-port ARCHES='$(1)' KERNEL=$(2) TESTS='$(or $(TESTS),$(PORT_TESTS))' \
	OUR_SAVE=$(BUILD)/port.ozs $(3) || { echo '== Linux $(2)'; echo 'Bail out! It did not build.'; };

# Each guest gets the save of the one before, so one goes from arm64 to x86 and one comes back.
test-ports:
	@+$(VM)/packages.sh build vm test && WIDE=arm64 $(VM)/packages.sh vm
	@+mkdir -p $(BUILD) && rm -f $(BUILD)/port.ozs && \
	{ $(call port,$(ARM),newest) \
	  $(call port,$(X86),7,THEIR_SAVE=$(BUILD)/port.ozs) \
	  $(call port,$(ARM),newest-16k,THEIR_SAVE=$(BUILD)/port.ozs BUILD=$(BUILD)/16k) \
	  $(if $(TESTS),,$(MAKE) test-systems TOTALS=cat || { echo '== Systems'; echo 'Bail out! It did not build.'; };) \
	  $(if $(TESTS),,$(MAKE) test-wine TOTALS=cat || { echo '== Wine'; echo 'Bail out! It did not build.'; };) } | $(totals)
