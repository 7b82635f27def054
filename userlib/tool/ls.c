// SPDX-License-Identifier: MIT
#include "tool.h"

/* NULL for a zone that works. */
static const char *trouble_of(const struct oz_zone_info *zone)
{
	return zone->flags & OZ_LOST ? "lost" : zone->flags & OZ_STUCK ? "stuck" : NULL;
}

static int list_zone(const struct oz_zone_info *zone, void *zones)
{
	const char *name = *zone->name ? zone->name : DEFAULT_ZONE;
	json_t *described;

	if (!options.json) {
		char *backend = format("%s (%s)", backend_name(zone->backend),
				       trouble_of(zone) ?: describe_reason(zone->reason).brief);
		char *clients = format("%u", zone->clients);

		if (!json_array_size(zones))
			line("%10s %10s %7s %4s  %-24s  %s", "SIZE", "RESIDENT", "CLIENTS", "KEPT", "BACK END (WHY)", "NAME");
		line("%10s %10s %7s %4s  %-24s  %s", human(zone->size).text,
		     trouble_of(zone) ? "-" : human(zone->resident_bytes).text, trouble_of(zone) ? "-" : clients,
		     zone->flags & OZ_KEEP ? "yes" : "no", backend, name);
		free(clients);
		free(backend);
	}
	described = pack("{so sI sI sI sb}", "name", json_text(name), "size", (json_int_t)zone->size,
			 "resident_bytes", (json_int_t)zone->resident_bytes,
			 "clients", (json_int_t)zone->clients, "kept", !!(zone->flags & OZ_KEEP));
	set_backend(described, zone->backend, zone->reason);
	if (trouble_of(zone))
		json_object_set_new(described, "trouble", pack("s", trouble_of(zone)));
	append(zones, described);
	return 0;
}

static enum status ls(char **args)
{
	json_t *zones = pack("[]");

	(void)args;
	must(!oz_zone_foreach(list_zone, zones));
	if (options.json)
		print_json(pack("{sO}", "zones", zones));
	else if (!json_array_size(zones))
		line("This user has no zones with names.");
	json_decref(zones);
	return STATUS_OK;
}

const struct verb ls_verb = {
	"ls", "", "List your zones",
	"Private zones, and those of other users, are not listed.\n"
	"A keeper that does not answer shows as stuck, and a kept zone whose bytes are gone as lost.\n\n"
	"Example:\n  objzone ls --json | jq -r '.zones[].name'\n",
	"", 0, 0, ls
};
