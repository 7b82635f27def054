// SPDX-License-Identifier: GPL-2.0
/* A libFuzzer target. Each input is tried as it is, and then with right checksums. */
#include <stdlib.h>

#include "parser.h"

static void try(const struct save *save)
{
	struct oz_zone *zone = open_save(save);

	if (zone ? !is_faithful(zone, save) :
		   errno != EMEDIUMTYPE && errno != ENOTSUP && errno != ENODATA && errno != EBADMSG)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct save save;

	if (size > sizeof(save.bytes))
		return 0;
	save.size = size;
	memcpy(save.bytes, bytes, size);
	try(&save);
	if (size >= BODY + 4) {
		reseal(&save);
		try(&save);
	}
	return 0;
}
