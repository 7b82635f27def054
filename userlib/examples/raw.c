// SPDX-License-Identifier: MIT
/*
 * The device with no library: open, mmap, allocate. The same source builds with
 * -m32 and -m64, and every process of this user that runs it shares one zone.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <linux/objzone.h>

int main(void)
{
	struct objzone_alloc object = { .size = 64, .flags = OBJZONE_ALLOC_OWNED };
	struct objzone_free request = { .handle = 0 };
	struct objzone_info info;
	char *zone, *text;
	int fd;

	fd = open(OBJZONE_DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		err(1, OBJZONE_DEVICE " (is the module loaded?)");

	/* The first use binds this client to its user's default zone. */
	if (ioctl(fd, OBJZONE_IOC_INFO, &info))
		err(1, "OBJZONE_IOC_INFO");
	zone = mmap(NULL, info.zone.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (zone == MAP_FAILED)
		err(1, "mmap");

	if (ioctl(fd, OBJZONE_IOC_ALLOC, &object))
		err(1, "OBJZONE_IOC_ALLOC");

	/* A handle is an offset plus one. */
	text = zone + object.handle - 1;
	snprintf(text, object.size, "hello from a %zu-bit process", 8 * sizeof(void *));
	printf("handle %#x, address %p: %s\n", object.handle, (void *)text, text);

	request.handle = object.handle;
	if (ioctl(fd, OBJZONE_IOC_FREE, &request))
		err(1, "OBJZONE_IOC_FREE");
	return 0;
}
