# SPDX-License-Identifier: MIT
# The Python package, in $(BUILD), for the tests and for installing. Included by the top Makefile.

.PHONY: python bench-python

PYTHON ?= /usr/bin/python3
python_flags = -isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
PYTHON_SOURCES := $(wildcard userlib/python/core/*.c)
PYTHON_CORE := $(WIDE)/python/objzone/_core.so
PYTHON_FILES := $(PYTHON_CORE) \
	$(patsubst userlib/%,$(WIDE)/%,$(wildcard $(addprefix userlib/python/objzone/,*.py *.pyi py.typed)))
PYTHON_RUNPATH ?= -Wl,-rpath,'$$ORIGIN/../..'

python: $(call built,$(PYTHON_FILES))

bench-python:
	$(call prepare,python,$(PYTHON_FILES))
	@$(NATIVE) "PYTHONPATH=64/python $(PYTHON) -B '$(CURDIR)/selftests/bench/python_bench.py'"

$(BUILD)/$(WIDE)/python/%: userlib/python/%
	$(call quiet,CP) cp $< $@

$(BUILD)/$(WIDE)/obj/userlib/python/%.o: LOCAL_FLAGS = -fPIC -fvisibility=hidden -fno-plt \
	-Wno-missing-field-initializers $(python_flags)
$(BUILD)/$(PYTHON_CORE): private LOCAL_LIBS = -shared $(PYTHON_RUNPATH)
$(BUILD)/$(PYTHON_CORE): $(PYTHON_SOURCES:%.c=$(BUILD)/$(WIDE)/obj/%.o) $(BUILD)/$(WIDE)/libobjzone.so
	$(link)
