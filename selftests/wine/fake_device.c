// SPDX-License-Identifier: GPL-2.0
/* Preloaded into a relay, this stands for a module that has one zone. */
#include <errno.h>
#include <linux/fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/objzone.h>

int open64(const char *path, int flags, unsigned int mode)
{
	return (int)syscall(SYS_openat, AT_FDCWD, strcmp(path, OBJZONE_DEVICE) ? path : "/dev/null", flags, mode);
}

int ioctl(int fd, unsigned long command, struct objzone_zone *zone)
{
	if (command != OBJZONE_IOC_NEXT_ZONE)
		return (int)syscall(SYS_ioctl, fd, command, zone);
	errno = ENOENT;
	if (zone->id)
		return -1;
	*zone = (struct objzone_zone){ .id = 1, .name = "in the module" };
	return 0;
}
