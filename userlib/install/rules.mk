# SPDX-License-Identifier: MIT
# Installing, and Debian packages. Included by the top Makefile.

.PHONY: install uninstall deb FORCE

PREFIX ?= /usr/local
# Below PREFIX.
LIBDIR_$(WIDE) ?= lib
LIBDIR_$(NARROW) ?= lib32

# Through the environment, a path needs no quoting.
export PREFIX DESTDIR
export LIBDIR_64 = $(LIBDIR_$(WIDE))
export LIBDIR_32 = $(LIBDIR_$(NARROW))
with_lua = $(filter-out 0,$(LUA))
installer = @ARCHES='$(ARCHES)' LUA=$(with_lua) SONAME=$(SONAME) VERSION=$(VERSION) \
	userlib/install/install.sh

# A static program cannot look beside the library, so this copy knows where the keeper is put.
# In octal, a path needs no quoting for C either.
$(BUILD)/%/install/libobjzone.a: $(BUILD)/%/libobjzone.a FORCE
	$(call quiet,AR) bindir=$$(printf %s "$${PREFIX%/}/bin" | od -An -vto1 | tr -d '\n' | tr ' ' '\\') && \
		$(cc) $(USER_CPPFLAGS) $(LIB_FLAGS) $(CPPFLAGS) $(CFLAGS) "-DOZ_BINDIR=\"$$bindir\"" \
			-c -o $(@D)/bindir.o userlib/src/os/linux/bindir.c && \
		cp $< $@ && $(AR) rs $@ $(@D)/bindir.o

install: $(call built,$(LIBRARIES) $(call both,install/libobjzone.a) $(TOOL) $(KEEPER) \
		$(if $(with_lua),$(LUA_MODULES)))
	$(installer) install

uninstall:
	$(installer) uninstall

deb: | $(COMPILER_$(WIDE)) $(COMPILER_$(NARROW))
	@$(VM)/packages.sh build deb python
	@lua=$$($(VM)/fetch.sh lua) && LUA_ROOT="$$lua/root" userlib/install/deb.sh $(BUILD)/deb
