# SPDX-License-Identifier: MIT
# Installing, and Debian packages. Included by the top Makefile.

.PHONY: install uninstall deb

PREFIX ?= /usr/local
# Below PREFIX.
LIBDIR_x86_64 ?= lib
LIBDIR_i386 ?= lib32

# Through the environment, a path needs no quoting.
export PREFIX DESTDIR LIBDIR_x86_64 LIBDIR_i386
installer = @ARCHES='$(ARCHES)' LUA=$(LUA) SONAME=$(SONAME) VERSION=$(VERSION) \
	userlib/install/install.sh

install: $(call built,$(LIBRARIES) $(TOOL) $(if $(LUA),$(LUA_MODULES)))
	$(installer) install

uninstall:
	$(installer) uninstall

deb:
	@$(VM)/packages.sh build deb
	@lua=$$($(VM)/fetch.sh lua) && LUA_ROOT="$$lua/root" userlib/install/deb.sh $(BUILD)/deb
