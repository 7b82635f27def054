// SPDX-License-Identifier: MIT
/* Words for which back end a zone has, and why. */
#include "tool.h"

const char *backend_name(unsigned int backend)
{
	return backend == OZ_MODULE ? "module" : backend == OZ_KEEPER ? "keeper" : NULL;
}

struct reason describe_reason(uint32_t reason)
{
	static const struct reason reasons[] = {
		{ "unknown", "of something that is not recorded" },
		[OZ_REASON_MODULE] = { "loaded", "the module is loaded" },
		[OZ_REASON_NO_MODULE] = { "no module", "the module was not loaded, or was hidden" },
		[OZ_REASON_NO_ACCESS] = { "no access", "this user could not open /dev/objzone" },
		[OZ_REASON_FLAG] = { "OZ_KEEPER", "its program gave OZ_KEEPER" },
		[OZ_REASON_ENVIRONMENT] = { "OBJZONE_BACKEND", "OBJZONE_BACKEND asked for one" },
		[OZ_REASON_WINDOWS] = { "Windows", "a Windows program made it" },
	};

	return reasons[reason < ARRAY_SIZE(reasons) ? reason : 0];
}

/* A save has null for both. */
void set_backend(json_t *zone, unsigned int backend, uint32_t reason)
{
	json_object_set_new(zone, "backend", json_text(backend_name(backend)));
	json_object_set_new(zone, "reason", json_text(backend ? describe_reason(reason).brief : NULL));
}
