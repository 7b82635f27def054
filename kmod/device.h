/* SPDX-License-Identifier: GPL-2.0 */
/* The device's file operations. */
#ifndef _OBJZONE_DEVICE_H
#define _OBJZONE_DEVICE_H

#include <linux/fs.h>

long oz_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
int oz_mmap(struct file *file, struct vm_area_struct *vma);

#endif /* _OBJZONE_DEVICE_H */
