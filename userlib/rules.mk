# SPDX-License-Identifier: MIT
# The library and the examples. Included by the top Makefile.

SONAME := libobjzone.so.0
LIB_SOURCES := $(wildcard userlib/src/*.c)
LIB_LIBS := -pthread -lz
LIBRARIES := $(call both,libobjzone.a libobjzone.so $(SONAME))

EXAMPLES := $(call both,$(basename $(patsubst userlib/%,%,$(wildcard userlib/examples/*.c))))

DEMOS := share
DEMO_share := cd /opt/objzone && x86_64/examples/host i386/examples/game

define userlib_rules
$(1)/obj/%.o: %.c
	$$(compile)
$(1)/obj/%.o: %.cpp
	$$(compile_cxx)

$(1)/obj/userlib/src/%.o: LOCAL_FLAGS := -fPIC -fvisibility=hidden -fno-semantic-interposition \
	-Wconversion -Wshadow -Wmissing-prototypes

$(1)/libobjzone.a: $(LIB_SOURCES:%.c=$(1)/obj/%.o)
	$$(call quiet,AR) rm -f $$@ && $$(AR) rcs $$@ $$^

# nodelete: a thread may be running the library's exit handler during dlclose().
$(1)/$(SONAME): private LOCAL_LIBS := -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete
$(1)/$(SONAME): $(LIB_SOURCES:%.c=$(1)/obj/%.o)
	$$(link)

$(1)/libobjzone.so: $(1)/$(SONAME)
	$$(call quiet,LN) ln -sf $(SONAME) $$@

$(1)/examples/%: $(1)/obj/userlib/examples/%.o $(1)/libobjzone.a
	$$(link)
endef

$(foreach arch,$(ARCHES),$(eval $(call userlib_rules,$(BUILD)/$(arch))))
