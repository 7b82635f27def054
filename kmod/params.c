// SPDX-License-Identifier: GPL-2.0
/* The module's parameters. */
#include <linux/module.h>
#include <linux/sizes.h>

#include "core/zone.h"
#include "params.h"

unsigned int oz_default_zone_mb = OZC_DEFAULT_ZONE_MB;
module_param_named(default_zone_mb, oz_default_zone_mb, uint, 0444);
MODULE_PARM_DESC(default_zone_mb, "Size of a zone when none is given, in MiB (1 to 4095, default 256)");

unsigned int oz_max_batch = 1024;
module_param_named(max_batch, oz_max_batch, uint, 0444);
MODULE_PARM_DESC(max_batch, "Items in one batched ioctl (256 to 65536, default 1024)");

unsigned int oz_max_clients = 16384;
module_param_named(max_clients, oz_max_clients, uint, 0644);
MODULE_PARM_DESC(max_clients, "Clients per user (default 16384)");

unsigned int oz_max_kept_mb = 65536;
module_param_named(max_kept_mb, oz_max_kept_mb, uint, 0644);
MODULE_PARM_DESC(max_kept_mb, "Total size of kept zones per user, in MiB (default 65536)");

unsigned int oz_max_names = OZC_MAX_NAMES;
module_param_named(max_names, oz_max_names, uint, 0644);
MODULE_PARM_DESC(max_names, "Names per zone (default 1048576)");

unsigned int oz_max_zones = 1024;
module_param_named(max_zones, oz_max_zones, uint, 0644);
MODULE_PARM_DESC(max_zones, "Zones per user (default 1024)");

int __init oz_params_check(void)
{
	if (!oz_default_zone_mb || oz_default_zone_mb > OBJZONE_ZONE_MAX / SZ_1M) {
		pr_err("objzone: default_zone_mb must be from 1 to 4095\n");
		return -EINVAL;
	}
	if (oz_max_batch < OBJZONE_SAFE_BATCH || oz_max_batch > SZ_64K) {
		pr_err("objzone: max_batch must be from 256 to 65536\n");
		return -EINVAL;
	}
	return 0;
}
