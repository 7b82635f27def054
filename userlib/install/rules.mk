# SPDX-License-Identifier: MIT
# Installing, and Debian packages. Included by the top Makefile.

.PHONY: install uninstall deb

PREFIX ?= /usr/local
# Below PREFIX.
LIBDIR_x86_64 ?= lib
LIBDIR_i386 ?= lib32

# Through the environment, a path needs no quoting.
export PREFIX DESTDIR LIBDIR_x86_64 LIBDIR_i386
with_lua = $(filter-out 0,$(LUA))
installer = @ARCHES='$(ARCHES)' LUA=$(with_lua) SONAME=$(SONAME) VERSION=$(VERSION) \
	userlib/install/install.sh

install: $(call built,$(LIBRARIES) $(TOOL) $(if $(with_lua),$(LUA_MODULES)))
	$(installer) install

uninstall:
	$(installer) uninstall

deb:
	@$(VM)/packages.sh build deb
	@lua=$$($(VM)/fetch.sh lua) && LUA_ROOT="$$lua/root" userlib/install/deb.sh $(BUILD)/deb
