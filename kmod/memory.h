/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_MEMORY_H
#define _OBJZONE_MEMORY_H

#include <linux/fs.h>

struct objzone_range;
struct oz_zone;

/**
 * struct oz_backing - a shmem file that clients map
 * @file: for the module and for writable mappings
 * @readonly: the same inode opened O_RDONLY. A mapping of @file that merely
 *	lacks VM_MAYWRITE could regain it through remap_file_pages().
 */
struct oz_backing {
	struct file *file;
	struct file *readonly;
};

int oz_memory_init(struct oz_zone *zone, bool commit);
void oz_memory_destroy(struct oz_zone *zone);
struct page *oz_memory_get(struct oz_backing *backing, pgoff_t index, bool create);
void oz_memory_put(struct page *page);
int oz_memory_find_hole(struct oz_zone *zone, struct objzone_range *range);
u64 oz_memory_resident(const struct oz_zone *zone);

#endif /* _OBJZONE_MEMORY_H */
