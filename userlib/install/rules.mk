# SPDX-License-Identifier: MIT
# Installing, and Debian packages. Included by the top Makefile.

.PHONY: install uninstall deb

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

install: $(call built,$(LIBRARIES) $(TOOL) $(if $(with_lua),$(LUA_MODULES)))
	$(installer) install

uninstall:
	$(installer) uninstall

deb: | $(COMPILER_$(WIDE)) $(COMPILER_$(NARROW))
	@$(VM)/packages.sh build deb
	@lua=$$($(VM)/fetch.sh lua) && LUA_ROOT="$$lua/root" userlib/install/deb.sh $(BUILD)/deb
