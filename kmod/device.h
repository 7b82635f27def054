/* SPDX-License-Identifier: GPL-2.0 */
/* The device's file operations, and the module's parameters. */
#ifndef _OBJZONE_DEVICE_H
#define _OBJZONE_DEVICE_H

#include <linux/fs.h>

extern const struct file_operations oz_fops;

extern unsigned int oz_default_zone_mb;
extern unsigned int oz_max_batch;
extern unsigned int oz_max_clients;
extern unsigned int oz_max_kept_mb;
extern unsigned int oz_max_names;
extern unsigned int oz_max_zones;

long oz_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
int oz_mmap(struct file *file, struct vm_area_struct *vma);
__poll_t oz_poll(struct file *file, struct poll_table_struct *table);

#endif /* _OBJZONE_DEVICE_H */
