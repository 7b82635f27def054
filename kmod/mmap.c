// SPDX-License-Identifier: GPL-2.0
/*
 * Mappings of the zone, the annex and the block map are handed over to shmem. They
 * hold neither the client nor the module, and can outlive both.
 */
#include <linux/mm.h>

#include "client.h"
#include "device.h"

#define BLOCK_MAP_PGOFF	(OBJZONE_MMAP_BLOCK_MAP >> PAGE_SHIFT)
#define ANCHOR_PGOFF	(OBJZONE_MMAP_ANCHOR >> PAGE_SHIFT)
#define ANNEX_PGOFF	(OBJZONE_MMAP_ANNEX >> PAGE_SHIFT)

/* Map @backing from @pgoff on. */
static int oz_mmap_backing(struct vm_area_struct *vma, struct oz_backing *backing, pgoff_t pgoff,
			   bool readonly)
{
	pgoff_t pages = i_size_read(file_inode(backing->file)) >> PAGE_SHIFT;

	if (pgoff >= pages || vma_pages(vma) > pages - pgoff)
		return -ENXIO;

	if (readonly) {
		if (vma->vm_flags & VM_WRITE)
			return -EACCES;
		vm_flags_clear(vma, VM_MAYWRITE);
	}
	vma->vm_pgoff = pgoff;
	vma_set_file(vma, readonly ? backing->readonly : backing->file);
	return vfs_mmap(vma->vm_file, vma);
}

static vm_fault_t oz_anchor_fault(struct vm_fault *vmf)
{
	struct oz_client *client = vmf->vma->vm_file->private_data;

	vmf->page = virt_to_page(client->core.zone->anchor);
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct oz_anchor_ops = {
	.fault = oz_anchor_fault,
};

/*
 * The anchor shows the zone's status. It holds the device file, so that the client
 * lasts as long as this address space even if its descriptor is closed by mistake.
 */
static int oz_mmap_anchor(struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1)
		return -ENXIO;
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;

	vm_flags_clear(vma, VM_MAYWRITE | VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &oz_anchor_ops;
	return 0;
}

int oz_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct oz_client *client = file->private_data;
	struct oz_zone *zone;
	int ret;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	ret = oz_client_bind_default(client);
	if (ret)
		return ret;
	zone = oz_client_zone(client);

	if (vma->vm_pgoff == ANCHOR_PGOFF)
		return oz_mmap_anchor(vma);
	if (vma->vm_pgoff >= ANNEX_PGOFF && READ_ONCE(client->core.has_protocol))
		return oz_mmap_backing(vma, &zone->annex, vma->vm_pgoff - ANNEX_PGOFF,
				       client->core.readonly);
	if (vma->vm_pgoff >= BLOCK_MAP_PGOFF)
		return oz_mmap_backing(vma, &zone->map, vma->vm_pgoff - BLOCK_MAP_PGOFF, true);
	return oz_mmap_backing(vma, &zone->data, vma->vm_pgoff, client->core.readonly);
}
