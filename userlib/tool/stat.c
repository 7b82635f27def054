// SPDX-License-Identifier: MIT
#include "tool.h"

static enum status show_stat(char **args)
{
	struct oz_zone *zone = open_source(args[0]);
	struct oz_stat stat = read_stat(zone);
	uint32_t reason = reason_for(source_zone(args[0]), oz_backend(zone));
	int64_t schema = oz_schema_checksum(zone);
	char checksum[16] = "damaged";

	if (schema >= 0)
		snprintf(checksum, sizeof(checksum), "%08x", (uint32_t)schema);

	if (options.json) {
		json_t *result = describe_stat(&stat);

		json_object_set_new(result, "schema", json_text(schema < 0 ? NULL : checksum));
		json_object_set_new(result, "address", json_integer((json_int_t)oz_address(zone)));
		set_backend(result, oz_backend(zone), reason);
		print_json(result);
	} else {
		line("size        %s", human(stat.size).text);
		line("objects     %" PRIu64 ", of %s", stat.objects, human(stat.object_bytes).text);
		line("used        %s, with headers", human(stat.used_bytes).text);
		line("cached      %s", human(stat.cached_bytes).text);
		line("damaged     %s", human(stat.damaged_bytes).text);
		line("free        %s; gaps: %" PRIu64 ", the largest of %s", human(stat.free_bytes).text,
		     stat.free_blocks, human(stat.largest_free).text);
		line("high water  %s", human(stat.high_water).text);
		line("schema      %s", checksum);
		if (oz_address(zone))
			line("address     %#" PRIx64, oz_address(zone));
	}
	if (!options.json && oz_client_id(zone)) {
		line("resident    %s", human(stat.resident_bytes).text);
		line("metadata    %s", human(stat.metadata_bytes).text);
		line("clients     %" PRIu64, stat.clients);
		line("back end    %s, because %s", backend_name(oz_backend(zone)), describe_reason(reason).text);
	}
	oz_close(zone);
	return STATUS_OK;
}

const struct verb stat_verb = {
	"stat", " SOURCE", "Count objects, free space and memory",
	"The schema is a checksum of the types; equal ones have equal checksums.\n\n"
	"Examples:\n  objzone stat world\n  objzone stat quick.ozs --json | jq .objects\n",
	"", 1, 1, show_stat
};
