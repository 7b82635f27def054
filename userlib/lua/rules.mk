# SPDX-License-Identifier: MIT
# The Lua module, and what runs it in a guest. Included by the top Makefile.
#
# It is built twice: as "lua" for Lua 5.4, and as "lua5.1" for Lua 5.1 and LuaJIT, which have one ABI.

.PHONY: lua

# A tree with Debian's Lua packages of both widths in it. / will do, where they are installed.
LUA_ROOT ?= $(BUILD)/luas-$(WIDE)
# Installed, the module lies two directories below the library.
LUA_RUNPATH ?= -Wl,-rpath,'$$ORIGIN/../..'
# $(call lua_flags,ARCH,HEADERS) and $(call lua_library,ARCH,LIBRARY) are for Lua 5.4 by default.
lua_flags = -isystem $(LUA_ROOT)/usr/include/$(or $(2),lua5.4) -idirafter $(LUA_ROOT)/usr/include/$(TRIPLET_$(1))
lua_library = $(LUA_ROOT)/usr/lib/$(TRIPLET_$(1))/lib$(or $(2),lua5.4).a -lm

LUA_SOURCES := $(call sources,lua)
LUA_MODULES := $(call both,lua/objzone.so libobjzone-lua.a lua5.1/objzone.so libobjzone-lua5.1.a)
LUA_GUEST := $(call both,lua/objzone.so lua/lua5.4 lua5.1/objzone.so lua5.1/lua5.1 lua5.1/luajit \
	libreadline.so.8 libtinfo.so.6) $(WIDE)/lua32 $(WIDE)/lua64

lua: $(call built,$(LUA_MODULES))

$(BUILD)/luas-$(WIDE):
	@mkdir -p $(@D) && lua=$$($(VM)/fetch.sh lua) && ln -sfn "$$lua/root" $@

# The third argument names the build, and the fourth has its object files.
define lua_module_rules
$(1)/libobjzone-$(3).a: $(4)
	$$(archive)

# Lua's own functions come from the interpreter. Lua 5.1 unloads modules before its last finalizers run.
$(1)/$(3)/objzone.so: private LOCAL_LIBS = -shared -Wl,-z,nodelete $$(LUA_RUNPATH)
$(1)/$(3)/objzone.so: $(4) $(1)/libobjzone.so
	$$(link)

$(4): | $(LUA_ROOT)
endef

define lua_rules
$(1)/obj/userlib/lua/%.o: LOCAL_FLAGS := $(LIB_FLAGS) $(call lua_flags,$(2))
$(1)/obj/lua5.1/%.o: LOCAL_FLAGS := $(LIB_FLAGS) $(call lua_flags,$(2),lua5.1)
$(1)/obj/lua5.1/%.o: %.c | $(COMPILER_$(2))
	$$(compile)
$(call lua_module_rules,$(1),$(2),lua,$(LUA_SOURCES:%.c=$(1)/obj/%.o))
$(call lua_module_rules,$(1),$(2),lua5.1,$(LUA_SOURCES:%.c=$(1)/obj/lua5.1/%.o))

$(1)/lua/lua5.4 $(1)/lua5.1/lua5.1 $(1)/lua5.1/luajit: | $(LUA_ROOT)
	$$(call quiet,CP) cp $(LUA_ROOT)/usr/bin/$(TRIPLET_$(2))-$$(@F) $$@
$(1)/libreadline.so.8 $(1)/libtinfo.so.6: | $(LUA_ROOT)
	$$(call quiet,CP) cp $(LUA_ROOT)/lib/$(TRIPLET_$(2))/$$(@F) $$@

$(BUILD)/$(WIDE)/lua$(WIDTH_$(2)): userlib/lua/interpreter.sh
	$$(call quiet,CP) cp $$< $$@
endef

$(foreach arch,$(ARCHES),$(eval $(call lua_rules,$(BUILD)/$(arch),$(arch))))
