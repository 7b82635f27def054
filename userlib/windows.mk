# SPDX-License-Identifier: MIT
# objzone.dll, for Windows programs under Wine. Included by the top Makefile.

.PHONY: windows

WINDOWS := win32 win64
TRIPLET_win32 := i686-w64-mingw32
TRIPLET_win64 := x86_64-w64-mingw32
ARCH_FLAGS_win32 := -msse2 -mstackrealign

DLL_SOURCES := $(filter-out userlib/src/os/linux/% userlib/src/zone/backend/module.c,$(LIB_SOURCES)) $(WINDOWS_ONLY)
# The uapi header's <linux/types.h> and <linux/ioctl.h>, and <sys/queue.h>, are only macros and types.
DLL_FLAGS := -Wconversion -Wshadow -Wmissing-prototypes -idirafter /usr/include -idirafter /usr/include/$(TRIPLET_$(HOST))
# The keeper is a link, which the DLL finds beside itself.
WINDOWS_FILES := $(foreach arch,$(WINDOWS),$(addprefix $(arch)/,objzone.dll objzone.def objzone.lib objzone-keeper))

windows:
	$(call prepare,windows,$(WINDOWS_FILES))

define windows_rules
CC_$(2) ?= $(TRIPLET_$(2))-gcc
CXX_$(2) ?= $(TRIPLET_$(2))-g++

$(1)/obj/%.o: %.c
	$$(compile)
$(1)/obj/%.o: %.cpp
	$$(compile_cxx)
$(1)/obj/userlib/src/%.o $(CORE_SOURCES:%.c=$(1)/obj/%.o): LOCAL_FLAGS := $(DLL_FLAGS)

$(1)/objzone.def: $(VERSION_SCRIPT)
	$$(call quiet,GEN) { echo 'LIBRARY objzone.dll'; echo EXPORTS; \
		sed -n -e /oz_placements_/d -e 's/^\t\(oz_.*\);/\t\1/p' $$<; } >$$@

# It needs no DLL that Windows does not have. Both mingw's linker and Microsoft's read this import library.
$(1)/objzone.dll $(1)/objzone.lib &: $(DLL_SOURCES:%.c=$(1)/obj/%.o) $(1)/objzone.def
	$$(call quiet,LD) $$(cc) -shared -static -o $(1)/objzone.dll $$^ -lz -lntdll -Wl,--out-implib,$(1)/objzone.lib

$(1)/objzone-keeper: | $(BUILD)/$(WIDE)/objzone-keeper
	$$(call quiet,LN) ln -sf ../$(WIDE)/objzone-keeper $$@

$(1)/%.exe: $(1)/objzone.lib
	$$(call quiet,LD) $$($$(or $$(LINKER),cc)) -static -o $$@ $$(filter %.o,$$^) $(1)/objzone.lib -lz $$(LOCAL_LIBS)
endef

$(foreach arch,$(WINDOWS),$(eval $(call windows_rules,$(BUILD)/$(arch),$(arch))))
