// SPDX-License-Identifier: MIT
/* What this process has at an address. */
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "os/private.h"

/* Whether some mapping overlaps a range. If so, @text says which. Without /proc, none does. */
bool oz_os_find_obstacle(uint64_t address, uint64_t size, char *text, size_t room)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool is_found = false;
	size_t capacity = 0;
	char *line = NULL;

	while (maps && !is_found && getline(&line, &capacity, maps) > 0) {
		char *rest;
		unsigned long long start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		const char *name = strpbrk(rest, "/[") ?: "anonymous memory";

		is_found = start < address + size && end > address;
		snprintf(text, room, "%.*s, at %#llx to %#llx", (int)strcspn(name, "\n"), name, start, end);
	}
	free(line);
	if (maps)
		fclose(maps);
	return is_found;
}

struct search {
	uintptr_t start;
	uintptr_t end;
	char *id;
	size_t room;
};

static bool print_build_id(const struct search *search, const ElfW(Phdr) *notes)
{
	const char *next = (const char *)notes->p_vaddr, *end = next + notes->p_memsz; /* NOLINT(performance-no-int-to-ptr) */

	while (next + sizeof(ElfW(Nhdr)) <= end) {
		const ElfW(Nhdr) *note = (const void *)next;
		const unsigned char *id = (const unsigned char *)next + roundup(sizeof(*note) + note->n_namesz, notes->p_align);

		next = (const char *)id + roundup(note->n_descsz, notes->p_align);
		if (note->n_type != NT_GNU_BUILD_ID || strcmp((const char *)(note + 1), "GNU") != 0)
			continue;
		for (size_t i = 0; i < MIN(note->n_descsz, (search->room - 1) / 2); i++)
			snprintf(search->id + 2 * i, 3, "%02x", id[i]);
		return true;
	}
	return false;
}

/* The program itself comes first. */
static int look_at_program(struct dl_phdr_info *program, size_t size, void *arg)
{
	const ElfW(Phdr) *segment, *end = program->dlpi_phdr + program->dlpi_phnum;
	const struct search *search = arg;
	bool has_range = false, has_id = false;

	(void)size;
	if (program->dlpi_addr)
		return -ENOEXEC;
	for (segment = program->dlpi_phdr; segment < end; segment++) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
			has_range |= search->start >= segment->p_vaddr && search->end <= segment->p_vaddr + segment->p_memsz;
		if (segment->p_type == PT_NOTE && !has_id)
			has_id = print_build_id(search, segment);
	}
	if (!has_range)
		return -EFAULT;
	return has_id ? 1 : -ENOENT;
}

/*
 * Give @id that of the program's build, in hex. Fails with -ENOEXEC if the program may lie elsewhere in
 * another run, -EFAULT unless the range is in its writable data, and -ENOENT if it has no id.
 */
int oz_os_build_id(const void *start, size_t size, char *id, size_t room)
{
	struct search search = { (uintptr_t)start, (uintptr_t)start + size, id, room };
	int ret = dl_iterate_phdr(look_at_program, &search);

	return MIN(ret, 0);
}
