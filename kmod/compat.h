/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between kernel versions is here. The rest is written for the newest. */
#ifndef _OBJZONE_COMPAT_H
#define _OBJZONE_COMPAT_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/version.h>

#if !defined(CONFIG_64BIT) || !defined(CONFIG_SHMEM) || defined(CONFIG_CPU_BIG_ENDIAN)
#error "objzone needs a 64-bit little-endian kernel with CONFIG_SHMEM"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 17, 0)
#define vfs_mmap call_mmap
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(7, 0, 0)
#define OZ_SHMEM_RESERVE	0
#define OZ_SHMEM_NORESERVE	VM_NORESERVE
#else
#define OZ_SHMEM_RESERVE	EMPTY_VMA_FLAGS
#define OZ_SHMEM_NORESERVE	mk_vma_flags(VMA_NORESERVE_BIT)
#endif

#endif /* _OBJZONE_COMPAT_H */
