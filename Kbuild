# SPDX-License-Identifier: GPL-2.0

obj-m := objzone.o
objzone-y := $(addprefix kmod/, block.o client.o device.o firstfit.o ioctl.o \
	lock.o memory.o mmap.o name.o user.o wait.o zone.o)

ccflags-y := -I$(src)/uapi
