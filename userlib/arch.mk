# SPDX-License-Identifier: GPL-2.0
# The architectures and their compilers. Included by the top Makefile.

# ARCHES is one of these pairs, or half of one.
X86 := x86_64 i386
ARM := arm64 armhf
HOST := $(subst aarch64,arm64,$(shell uname -m))
ARCHES := $(if $(filter arm64,$(HOST)),$(ARM),$(X86))

PAIR := $(if $(filter $(ARM),$(ARCHES)),$(ARM),$(X86))
$(if $(filter-out $(PAIR),$(ARCHES)),$(error ARCHES takes '$(X86)' or '$(ARM)', not '$(ARCHES)'))
export WIDE := $(firstword $(PAIR))
export NARROW := $(lastword $(PAIR))

WIDTH_$(WIDE) := 64
WIDTH_$(NARROW) := 32

TRIPLET_x86_64 := x86_64-linux-gnu
TRIPLET_i386 := i386-linux-gnu
TRIPLET_arm64 := aarch64-linux-gnu
TRIPLET_armhf := arm-linux-gnueabihf

ARCH_FLAGS_x86_64 := -m64
# Any CPU that runs a 64-bit kernel has SSE2, and with it 64-bit atomic loads and stores.
# Old programs keep their stack aligned to only 4 bytes, and SSE needs 16.
ARCH_FLAGS_i386 := -m32 -msse2 -mstackrealign
# The default of 4 KiB would not load on a kernel with larger pages. Elsewhere the tables that
# let a cancelled thread clean up are there by default. -Wno-psabi stops notes about gcc 7's ABI.
ARCH_FLAGS_armhf := -Wl,-z,max-page-size=65536 -funwind-tables -Wno-psabi

# Debian's armhf libraries have that default, so programs for such a guest are static.
ifneq ($(filter %-16k,$(KERNEL)),)
BUILD ?= build/16k
PROGRAM_FLAGS_armhf := -static
endif
BUILD ?= build

# An architecture that $(CC) cannot build for gets Debian's cross compiler, unless CC_arm64 or
# CC_armhf names another.
define compiler_rules
ifneq ($(filter $(1),$(HOST) $(X86)),)
CC_$(1) ?= $(CC)
CXX_$(1) ?= $(CXX)
else ifndef CC_$(1)
COMPILER_$(1) := $(BUILD)/gcc-$(1)
CC_$(1) := $(BUILD)/gcc-$(1)/bin/$(TRIPLET_$(1))-gcc
endif
CXX_$(1) ?= $$(CC_$(1):gcc=g++)
endef

$(foreach arch,$(PAIR),$(eval $(call compiler_rules,$(arch))))
export CC_64 = $(CC_$(WIDE))
export CC_32 = $(CC_$(NARROW))

$(BUILD)/gcc-%:
	@mkdir -p $(@D) && gcc=$$($(VM)/fetch.sh gcc-$*) && ln -sfn "$$gcc" $@
