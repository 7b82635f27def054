# SPDX-License-Identifier: GPL-2.0
# Today's library and module against release 1.0, which git provides. Included by the top Makefile.

.PHONY: test-releases

RELEASE_TESTS := $(call both,selftests/release/mixed_test)

test-releases: export VM_TIMEOUT ?= 3600
test-releases:
	$(call prepare,test vm,$(RELEASE_TESTS) lib/tap.sh $(SAVES) lua-$(WIDE))
	@selftests/release/build.sh $(BUILD)/release-1.0 $(KSRC) $(LUA_ROOT)
	@{ $(call guest,$(RELEASE_TESTS) lib/tap.sh $(SAVES)) \
		-f $(BUILD)/release-1.0/old -f selftests/release/guest.sh -c guest.sh || \
		echo 'Bail out! The guest failed.'; } | $(totals)
