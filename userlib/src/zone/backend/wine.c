// SPDX-License-Identifier: MIT
/* The DLL has this in place of module.c. A Windows program cannot make an ioctl, so it is told of the remedy. */
#include "zone/private.h"

/* oz_backend_prepare() keeps every zone from it. */
const struct oz_backend oz_module_backend = { .flag = OZ_MODULE };

uint32_t oz_module_reason(void)
{
	return OZ_REASON_WINDOWS;
}

/* @name is NULL unless one zone is meant, and @insisted is NULL unless one back end is. */
int oz_backend_prepare(const char *name, const struct oz_backend *insisted)
{
	char *message OZ_CLEANUP(oz_free_memory) = NULL;
	uint32_t protocol;
	int ret;

	if (insisted == &oz_module_backend)
		return oz_fail(-ENOTSUP,
			       "a Windows program cannot use the module: leave out OZ_MODULE, and unset OBJZONE_BACKEND");
	ret = oz_os_relay_start(&message, &protocol);
	if (ret == -EPROTO)
		return oz_fail_protocol(message ? message : "the keeper", protocol, OZ_KEEPER_REMEDY);
	if (ret)
		return oz_fail(ret, "%s", message ?: strerror(ENOMEM));
	/* A second zone of this name would be one that no Linux program finds. */
	if (name && !insisted && oz_os_module_has_zone(name))
		return oz_fail(-ENOTSUP,
			       "zone '%s' is in the kernel module, which a Windows program cannot use: have its creator pass OZ_KEEPER, or run that with OBJZONE_BACKEND=keeper",
			       *name ? name : "@default");
	return 0;
}
