// SPDX-License-Identifier: GPL-2.0
/* The misc device and the module's parameters. */
#include <linux/cred.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <objzone_layout.h>

#include "client.h"
#include "device.h"

unsigned int oz_default_zone_mb = 256;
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

unsigned int oz_max_names = SZ_1M;
module_param_named(max_names, oz_max_names, uint, 0644);
MODULE_PARM_DESC(max_names, "Names, types and symbols per zone (default 1048576)");

unsigned int oz_max_zones = 1024;
module_param_named(max_zones, oz_max_zones, uint, 0644);
MODULE_PARM_DESC(max_zones, "Zones per user (default 1024)");

static int oz_open(struct inode *inode, struct file *file)
{
	struct oz_client *client;

	if (!(file->f_mode & FMODE_READ))
		return -EINVAL;

	client = oz_client_create(file->f_cred->euid, !(file->f_mode & FMODE_WRITE));
	if (IS_ERR(client))
		return PTR_ERR(client);

	file->private_data = client;
	return nonseekable_open(inode, file);
}

static int oz_release(struct inode *inode, struct file *file)
{
	oz_client_destroy(file->private_data);
	return 0;
}

const struct file_operations oz_fops = {
	.owner		= THIS_MODULE,
	.open		= oz_open,
	.release	= oz_release,
	.mmap		= oz_mmap,
	.poll		= oz_poll,
	.unlocked_ioctl	= oz_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static struct miscdevice oz_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "objzone",
	.fops	= &oz_fops,
	.mode	= 0666,
};

static int __init oz_init(void)
{
	if (!oz_default_zone_mb || oz_default_zone_mb > OBJZONE_ZONE_MAX / SZ_1M) {
		pr_err("objzone: default_zone_mb must be from 1 to 4095\n");
		return -EINVAL;
	}
	if (oz_max_batch < OBJZONE_SAFE_BATCH || oz_max_batch > SZ_64K) {
		pr_err("objzone: max_batch must be from 256 to 65536\n");
		return -EINVAL;
	}
	return misc_register(&oz_device);
}
module_init(oz_init);

static void __exit oz_exit(void)
{
	misc_deregister(&oz_device);
}
module_exit(oz_exit);

MODULE_DESCRIPTION("Heaps of objects shared by 32-bit and 64-bit processes");
MODULE_LICENSE("GPL");
