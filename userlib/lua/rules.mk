# SPDX-License-Identifier: MIT
# The Lua module, and what runs it in a guest. Included by the top Makefile.

.PHONY: lua

# A tree with Debian's Lua 5.4 packages of both widths in it. / will do, where they are installed.
LUA_ROOT ?= $(BUILD)/lua-$(WIDE)
# Installed, the module lies two directories below the library.
LUA_RUNPATH ?= -Wl,-rpath,'$$ORIGIN/../..'
lua_flags = -isystem $(LUA_ROOT)/usr/include/lua5.4 -idirafter $(LUA_ROOT)/usr/include/$(TRIPLET_$(1))
lua_library = $(LUA_ROOT)/usr/lib/$(TRIPLET_$(1))/liblua5.4.a -lm

LUA_SOURCES := $(call sources,lua)
LUA_MODULES := $(call both,lua/objzone.so libobjzone-lua.a)
LUA_GUEST := $(call both,lua/objzone.so lua/lua5.4 libreadline.so.8 libtinfo.so.6) \
	$(WIDE)/lua32 $(WIDE)/lua64

lua: $(call built,$(LUA_MODULES))

$(BUILD)/lua-$(WIDE):
	@mkdir -p $(@D) && lua=$$($(VM)/fetch.sh lua) && ln -sfn "$$lua/root" $@

define lua_rules
$(1)/obj/userlib/lua/%.o: LOCAL_FLAGS := $(LIB_FLAGS) $(call lua_flags,$(2))
$(LUA_SOURCES:%.c=$(1)/obj/%.o): | $(LUA_ROOT)

$(1)/libobjzone-lua.a: $(LUA_SOURCES:%.c=$(1)/obj/%.o)
	$$(archive)

# Lua's own functions come from the interpreter.
$(1)/lua/objzone.so: private LOCAL_LIBS = -shared $$(LUA_RUNPATH)
$(1)/lua/objzone.so: $(LUA_SOURCES:%.c=$(1)/obj/%.o) $(1)/libobjzone.so
	$$(link)

$(1)/lua/lua5.4: | $(LUA_ROOT)
	$$(call quiet,CP) cp $(LUA_ROOT)/usr/bin/$(TRIPLET_$(2))-lua5.4 $$@
$(1)/libreadline.so.8 $(1)/libtinfo.so.6: | $(LUA_ROOT)
	$$(call quiet,CP) cp $(LUA_ROOT)/lib/$(TRIPLET_$(2))/$$(@F) $$@

$(BUILD)/$(WIDE)/lua$(WIDTH_$(2)):
	$$(call quiet,GEN) printf '#!/bin/sh\nLUA_CPATH="%s/?.so" exec "%s/lua5.4" "$$$$@"\n' \
		'$$$$TEST_ROOT/$(2)/lua' '$$$$TEST_ROOT/$(2)/lua' >$$@ && chmod +x $$@
endef

$(foreach arch,$(ARCHES),$(eval $(call lua_rules,$(BUILD)/$(arch),$(arch))))
