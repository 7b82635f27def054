// SPDX-License-Identifier: MIT
/* This works on a copy of its own, since it blanks what it has printed. */
#include "json.h"

struct listing {
	struct oz_zone *zone;
	bool is_first;
};

/* A name that JSON cannot have stays in the frame. */
static int print_name(const char *name, oz_handle object, void *arg)
{
	struct listing *listing = arg;
	json_t *key = json_string(name);

	if (!key || oz_name_remove(listing->zone, name))
		return json_decref(key), 0;
	begin_item(&listing->is_first, 2);
	print_string(name, strlen(name));
	printf(": ");
	print_link(listing->zone, object);
	json_decref(key);
	return 0;
}

static void print_key(bool *is_first, int depth, const char *key)
{
	begin_item(is_first, depth);
	printf("\"%s\": ", key);
}

/* What no type describes. */
static void print_rest(const char *bytes, size_t size, bool *is_first)
{
	size_t used = size;

	while (used && !bytes[used - 1])
		used--;
	if (used) {
		print_key(is_first, 3, "bytes");
		print_hex(bytes, used);
	}
	if (used < size) {
		print_key(is_first, 3, "zeros");
		printf("%zu", size - used);
	}
}

static int print_object(const struct oz_block_info *object, void *arg)
{
	struct listing *listing = arg;
	const struct oz_type_info *type = type_of(listing->zone, object);
	struct oz_cursor value;
	bool is_first = true;
	char *id;

	if (!is_editable(object))
		return 0;
	value = described_part(listing->zone, object);
	id = object_id(listing->zone, object);
	begin_item(&listing->is_first, 2);
	print_string(id, strlen(id));
	printf(": {");
	free(id);

	if (type) {
		print_key(&is_first, 3, "type");
		print_string(type->name, strlen(type->name));
	} else if (OZ_IS_TYPE_ALIGNED(object->type)) {
		print_key(&is_first, 3, "alignment");
		printf("%u", 1U << (object->type - OZ_TYPE_ALIGNED));
	}
	if (object->owner) {
		print_key(&is_first, 3, "arena");
		printf("%u", object->owner);
	}
	if (value.size) {
		print_key(&is_first, 3, "value");
		print_value(&value, 3);
	}
	print_rest((const char *)oz_ptr(listing->zone, object->object) + size_of(&value), object->size - size_of(&value), &is_first);
	end_items(is_first, 3, '}');
	return 0;
}

static int blank_block(const struct oz_block_info *block, void *zone)
{
	if (is_editable(block))
		blank_object(zone, block);
	return 0;
}

static enum status export(char **args)
{
	static char label[OZ_LABEL_MAX];
	struct oz_zone *source = open_to_pause(args[0]);
	int32_t label_size = oz_backend(source) ? 0 : oz_save_label(args[0], label, sizeof(label));
	struct listing listing = { open_scratch_copy(source), true };

	must(label_size >= 0);
	printf("{\n  \"objzone\": %d,\n  \"label\": ", JSON_VERSION);
	print_string(label, (size_t)label_size);
	printf(",\n  \"size\": %" PRIu64 ",\n  \"names\": {", read_stat(listing.zone).size);
	must(!oz_name_foreach(listing.zone, print_name, &listing));
	end_items(listing.is_first, 2, '}');

	printf(",\n  \"objects\": {");
	listing.is_first = true;
	must(!oz_block_foreach(listing.zone, print_object, &listing));
	end_items(listing.is_first, 2, '}');

	printf(",\n  \"frame\": ");
	must(!oz_block_foreach(listing.zone, blank_block, listing.zone));
	print_frame(listing.zone);
	printf("\n}\n");
	oz_close(listing.zone);
	return STATUS_OK;
}

const struct verb export_verb = {
	"export", " SOURCE", "Print a whole world as JSON that can be edited",
	"It has what a save has. 'objzone import' makes a save of it again.\n\n"
	"Examples:\n  objzone export quick.ozs >quick.json\n",
	"", 1, 1, export
};
