# SPDX-License-Identifier: MIT
# The library, the tool and the examples. Included by the top Makefile.

VERSION := $(shell sed -n 's/^.define OZ_VERSION "\(.*\)"/\1/p' userlib/include/objzone.h)
SONAME := libobjzone.so.2
VERSION_SCRIPT := userlib/libobjzone.map
SHARED_ONLY := $(call sources,shared)
WINDOWS_ONLY := $(call sources,windows)
CORE_SOURCES := $(call sources,core)
CORE_FLAGS := -fno-strict-aliasing -Wno-unused-parameter -Wno-conversion -Wno-shadow
LIB_SOURCES := $(CORE_SOURCES) $(filter-out $(SHARED_ONLY) $(WINDOWS_ONLY),$(call sources,library))
# Before glibc 2.34, dlopen() is in a library of its own.
LIB_LIBS := -pthread -ldl -lz
LIBRARIES := $(call both,libobjzone.a libobjzone.so $(SONAME))

EXAMPLES := $(call both,$(patsubst userlib/%.c,%,$(wildcard userlib/examples/*.c)) \
	$(patsubst userlib/%.c,%.so,$(wildcard userlib/examples/plugins/*.c)))

# It has to map the largest zone, so it is 64-bit only.
TOOL := $(addsuffix /objzone,$(filter $(WIDE),$(ARCHES)))
TOOL_SOURCES := $(wildcard userlib/tool/*.c userlib/tool/*/*.c)

# Likewise. The link beside the 32-bit library lets that find it.
KEEPER := $(if $(filter $(WIDE),$(ARCHES)),$(call both,objzone-keeper))
KEEPER_SOURCES := $(sort $(CORE_SOURCES) $(call sources,keeper))
RELAY := $(patsubst %.c,$(BUILD)/$(WIDE)/obj/%.o,$(call sources,relay)) $(BUILD)/$(WIDE)/libobjzone.a

# The sample game needs C++ and Lua, so a plain "make" leaves it out.
MARKET := $(addprefix examples/market/,host front host-patched front-patched)

DEMOS := market rollback split lua python bigworld doom wine
DEMO_market := 64/examples/market/host 32/examples/market/front market/rules.lua market.ozs && \
	echo && echo "After the patch:" && \
	64/examples/market/host-patched 32/examples/market/front-patched market/rules.lua market.ozs && \
	set -x && objzone show market.ozs world && objzone check market.ozs
DEMO_FILES_market := $(call both,$(MARKET)) market/rules.lua
DEMO_rollback := 64/examples/rollback 32/examples/rollback && \
	set -x && { objzone diff first.ozs second.ozs --by-path; test $$? = 1; }
DEMO_split := 32/examples/battle_front 64/examples/battle_host
DEMO_bigworld := 64/examples/bigworld_host 32/examples/bigworld_walker
DEMO_lua := lua32 dungeon.lua play 1.ozs lua64 64/examples/plugins && \
	lua64 dungeon.lua resume 1.ozs 64/examples/plugins
DEMO_FILES_lua := $(LUA_GUEST) dungeon.lua

# No guest has Python, so this runs only on a keeper.
.PHONY: demo-python
demo-python:
	$(call prepare,python,$(PYTHON_FILES) $(NARROW)/examples/python/host)
	@$(NATIVE) "PYTHONPATH=64/python $(PYTHON) -B '$(CURDIR)/userlib/examples/python/advisor.py' 32/examples/python/host"

# Doom's own files are only ever in the cache and in $(BUILD).
.PHONY: demo-doom
DOOM := userlib/examples/doom
DOOM_SOURCES := $(addprefix $(DOOM)/,z_zone.c trace.c)
$(BUILD)/doom/port: $(filter-out %/demo.sh %/watch.c,$(wildcard $(DOOM)/*)) $(BUILD)/$(WIDE)/libobjzone.a
	$(call quiet,DOOM) $(DOOM)/build.sh "$$($(VM)/fetch.sh doom)/source" $(filter %.a,$^) $(@D)
demo-doom:
	$(call prepare,doom,doom/port $(NARROW)/examples/doom/watch)
	@$(NATIVE) "cd \$$TMPDIR && '$(CURDIR)/$(DOOM)/demo.sh' \$$TEST_ROOT/doom '$$($(VM)/fetch.sh doom)/freedoom1.wad' \$$TEST_ROOT/32/examples/doom/watch"

$(BUILD)/%.lua: userlib/examples/%.lua
	$(call quiet,CP) cp $< $@

define userlib_rules
$(1)/obj/%.o: %.c | $(COMPILER_$(2))
	$$(compile)
$(1)/obj/%.o: %.cpp | $(COMPILER_$(2))
	$$(compile_cxx)

# With -fexceptions, a thread that is cancelled runs the library's cleanups.
$(1)/obj/userlib/src/%.o $(CORE_SOURCES:%.c=$(1)/obj/%.o): LOCAL_FLAGS := $(LIB_FLAGS) -fexceptions
# With LTO, gcc sees into waits and a program's callbacks, finds that they cannot throw, and drops those.
$(1)/obj/userlib/src/%.o: override CFLAGS += -fno-lto

$(1)/libobjzone.a: $(LIB_SOURCES:%.c=$(1)/obj/%.o)
	$$(archive)

# nodelete: a thread may be running the library's exit handler during dlclose().
$(1)/$(SONAME): private LOCAL_LIBS := -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete \
	-Wl,--version-script,$(VERSION_SCRIPT)
$(1)/$(SONAME): $(patsubst %.c,$(1)/obj/%.o,$(LIB_SOURCES) $(SHARED_ONLY)) $(VERSION_SCRIPT)
	$$(link)

$(1)/libobjzone.so: $(1)/$(SONAME)
	$$(call quiet,LN) ln -sf $(SONAME) $$@

$(1)/examples/%: $(1)/obj/userlib/examples/%.o $(1)/libobjzone.a
	$$(link)

$(1)/obj/userlib/examples/market/%-patched.o: CPPFLAGS += -DPATCHED
$(1)/obj/userlib/examples/market/%-patched.o: userlib/examples/market/%.cpp | $(COMPILER_$(2))
	$$(compile_cxx)
$(MARKET:%=$(1)/obj/userlib/%.o): LOCAL_FLAGS := $(call lua_flags,$(2))
$(MARKET:%=$(1)/obj/userlib/%.o): | $(LUA_ROOT)
$(MARKET:%=$(1)/%): private LINKER := cxx
$(MARKET:%=$(1)/%): private LOCAL_LIBS := $(call lua_library,$(2))
$(MARKET:%=$(1)/%): $(1)/%: $(1)/obj/userlib/%.o $(1)/libobjzone-lua.a $(1)/libobjzone.a
	$$(link)

$(1)/obj/userlib/examples/plugins/%.o: LOCAL_FLAGS := -fPIC
$(1)/examples/plugins/%.so: private LOCAL_LIBS := -shared
$(1)/examples/plugins/%.so: $(1)/obj/userlib/examples/plugins/%.o $(1)/libobjzone.so
	$$(link)
endef

$(foreach arch,$(ARCHES),$(eval $(call userlib_rules,$(BUILD)/$(arch),$(arch))))

$(BUILD)/$(WIDE)/obj/userlib/tool/%.o: LOCAL_FLAGS := -Wconversion -Wshadow -Wmissing-prototypes
$(BUILD)/$(WIDE)/objzone: private LOCAL_LIBS := -ljansson
$(BUILD)/$(WIDE)/objzone: $(TOOL_SOURCES:%.c=$(BUILD)/$(WIDE)/obj/%.o) $(BUILD)/$(WIDE)/libobjzone.a
	$(link)

$(BUILD)/$(WIDE)/obj/userlib/keeper/%.o: LOCAL_FLAGS := -fno-strict-aliasing
$(BUILD)/$(WIDE)/objzone-keeper: private LIB_LIBS := -pthread -static-libgcc
$(BUILD)/$(WIDE)/objzone-keeper: $(KEEPER_SOURCES:%.c=$(BUILD)/$(WIDE)/obj/%.o) $(RELAY)
	$(link)
$(BUILD)/$(NARROW)/objzone-keeper: | $(BUILD)/$(WIDE)/objzone-keeper
	$(call quiet,LN) ln -sf ../$(WIDE)/objzone-keeper $@
