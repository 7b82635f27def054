# SPDX-License-Identifier: GPL-2.0
# The tests, the benchmark and the demo that run under Wine. Included by the top Makefile.

.PHONY: test-wine bench-wine demo-wine

on_windows = $(foreach arch,$(WINDOWS),$(addprefix $(arch)/,$(1)))
WINE_TESTS := $(call on_windows,front_test.exe guest_test.exe)
WINE_HOSTS := $(call both,selftests/wine/host)
UNDER_WINE := selftests/wine/under_wine.sh
# These are for mingw alone.
WINDOWS_PROGRAMS := $(addprefix selftests/wine/,front_test.c guest_test.c bench.c game.cpp) userlib/examples/wine/front.c

define wine_rules
$(1)/front_test.exe $(1)/guest_test.exe $(1)/bench.exe: $(1)/%.exe: $(1)/obj/selftests/wine/%.o
$(1)/bench.exe: private LOCAL_LIBS := -lws2_32
$(1)/obj/selftests/wine/guest_test.o: LOCAL_FLAGS := -D_UCRT
$(1)/guest_test.exe: private LOCAL_LIBS := -nodefaultlibs -lmingw32 -lmingwex -lgcc -lucrt -lkernel32

$(1)/game.dll: $(1)/obj/selftests/wine/game.o $(1)/objzone.lib
	$$(call quiet,LD) $$(cxx) -shared -static -o $$@ $$^
endef

$(foreach arch,$(WINDOWS),$(eval $(call wine_rules,$(BUILD)/$(arch))))

$(call built,$(WINE_HOSTS)): private LOCAL_LIBS := -lm
$(call built,$(WINE_HOSTS)): $(BUILD)/%/selftests/wine/host: $(BUILD)/%/obj/selftests/wine/host.o $(BUILD)/%/libobjzone.a
	$(link)
$(BUILD)/x86_64/obj/selftests/wine/fake_device.o: LOCAL_FLAGS := -fPIC
$(BUILD)/x86_64/selftests/wine/fake_device.so: $(BUILD)/x86_64/obj/selftests/wine/fake_device.o
	$(link)

test-wine:
	$(call prepare,test windows wine,$(WINDOWS_FILES) $(WINE_TESTS) $(WINE_HOSTS) $(call on_windows,game.dll) \
		$(addprefix x86_64/selftests/wine/,signal_test fake_device.so) wine/keeper_with_module.sh \
		wine/foreign_relay.sh lib/tap.sh $(SAVES))
	@{ echo '== Wine'; $(UNDER_WINE) 'lib/tap.sh $(WINE_TESTS) 64/selftests/wine/signal_test' || \
		echo 'Bail out! Wine failed.'; } | $(or $(TOTALS),$(totals))

bench-wine:
	$(call prepare,windows wine,$(WINDOWS_FILES) $(call on_windows,bench.exe) $(WINE_HOSTS))
	@$(UNDER_WINE) 'wine win32/bench.exe && wine win64/bench.exe'

$(BUILD)/win32/front.exe: $(BUILD)/win32/obj/userlib/examples/wine/front.o
demo-wine:
	$(call prepare,windows wine,$(WINDOWS_FILES) win32/front.exe x86_64/examples/battle_host)
	@$(UNDER_WINE) '$(CURDIR)/userlib/examples/wine/play.sh win32/front.exe 64/examples/battle_host'
