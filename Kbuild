# SPDX-License-Identifier: GPL-2.0

obj-m := objzone.o
objzone-y := $(addprefix kmod/, client.o device.o ioctl.o lock.o memory.o mmap.o params.o \
	user.o wait.o zone.o)
objzone-y += $(addprefix kmod/core/, arena.o block.o cache.o check.o client.o command.o \
	firstfit.o name.o owner.o reclaim.o region.o restore.o walk.o zone.o)

ccflags-y := -I$(src)/uapi -I$(src)/kmod
