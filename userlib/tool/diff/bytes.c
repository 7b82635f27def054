// SPDX-License-Identifier: MIT
/* Comparing what no type describes: plain objects, opaque fields and gaps. */
#include <sys/param.h>

#include <objzone/view.h>

#include "diff.h"

/* Of a run of bytes that differ, this many are shown. */
#define SHOWN_BYTES 16U

static struct side bytes_side(const char *base, uint32_t offset, uint32_t size)
{
	char *hex = hex_text(base + offset, MIN(size, SHOWN_BYTES));

	return (struct side){ hex, pack("{sI sI ss}", "offset", (json_int_t)offset, "size", (json_int_t)size,
					"bytes", hex), NULL };
}

/* One report, from the first byte that differs to the last. Only the bits in @mask count. */
void compare_bytes(const struct raw *raw, uint32_t start, uint32_t limit, uint32_t mask)
{
	static char copies[2][1 << 18];
	uint32_t from = 0, end = 0;
	char *name;

	/* Comparing in place would make every untouched page of a large object resident. */
	for (uint32_t size; start < limit; start += size) {
		size = (uint32_t)MIN(limit - start, sizeof(*copies));
		for (int side = 0; side < 2; side++)
			must(!oz_read(differ.zones[side], oz_handle_of(differ.zones[side], raw->bases[side] + start),
				      copies[side], size));
		if (!memcmp(copies[0], copies[1], size))
			continue;
		for (uint32_t i = 0; i < size; i++) {
			if (!((uint8_t)(copies[0][i] ^ copies[1][i]) & mask))
				continue;
			from = end ? from : start + i;
			end = start + i + 1;
		}
	}
	if (!end)
		return;
	name = raw->path ? format("%s%s %u-%u", raw->path, differ.is_inside || differ.pair ? " bytes" : "", from, end - 1) :
			   format("%u-%u", from, end - 1);
	report("bytes", options.json ? raw->path : name, bytes_side(raw->bases[0], from, end - from),
	       bytes_side(raw->bases[1], from, end - from));
	free(name);
}

/* The opaque gaps of the two structs that have been compared so far, by their first bits. */
struct gaps {
	struct raw raw;
	int side;
	json_t *seen;
};

static int compare_gap(const struct oz_found *gap, void *arg)
{
	struct gaps *gaps = arg;
	uint32_t start = (uint32_t)((const char *)gap->value.address - gaps->raw.bases[gaps->side]);
	char key[32];

	snprintf(key, sizeof(key), "%u %u", start, gap->mask);
	if (json_object_get(gaps->seen, key))
		return 0;
	gaps->seen = gaps->seen ?: pack("{}");
	list_add(gaps->seen, key, 0);
	compare_bytes(&gaps->raw, start, start + (uint32_t)size_of(&gap->value), gap->mask);
	return 0;
}

/* A gap counts if it is opaque on either side. */
void compare_gaps(const struct oz_cursor *first, const struct oz_cursor *second, const char *path)
{
	struct gaps gaps = { { { first->address, second->address }, path }, 0, NULL };

	for (; gaps.side < 2; gaps.side++)
		oz_cursor_scan(gaps.side ? second : first, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, compare_gap, &gaps);
	json_decref(gaps.seen);
}
