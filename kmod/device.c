// SPDX-License-Identifier: GPL-2.0
/* The misc device. */
#include <linux/cred.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <objzone_layout.h>

#include "client.h"
#include "device.h"
#include "params.h"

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

static __poll_t oz_poll(struct file *file, poll_table *table)
{
	struct oz_client *client = file->private_data;
	struct oz_zone *zone = oz_client_zone(client);

	if (!zone)
		return EPOLLERR;

	poll_wait(file, &client->bell, table);
	poll_wait(file, &zone->waiting.pollers, table);
	return ozc_client_has_events(&client->core) ? EPOLLIN | EPOLLRDNORM : 0;
}

static const struct file_operations oz_fops = {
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
	int ret = oz_params_check();

	if (ret)
		return ret;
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
