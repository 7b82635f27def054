// SPDX-License-Identifier: MIT
#include "tool.h"

struct checker {
	struct oz_zone *zone;
	struct oz_block_info block;
	oz_handle below;
	uint64_t objects;
	json_t *problems;
};

/* Takes @message over. */
static void report(struct checker *checker, const char *kind, const char *field, char *message)
{
	append(checker->problems, pack("{ss sI so so}", "kind", kind,
				       "handle", (json_int_t)checker->block.object,
				       "name", json_text(field), "message", json_text(message)));
	if (!options.json)
		line("%s", message);
	free(message);
}

static void check_element(const struct element *element, void *arg)
{
	struct checker *checker = arg;
	struct oz_block_info target;
	oz_handle handle;
	char *name;

	if (element->field->kind != OZ_HANDLE)
		return;
	memcpy(&handle, oz_ptr(checker->zone, checker->block.object + element->offset), sizeof(handle));
	if (!handle || follow(checker->zone, handle, &target))
		return;

	name = element_name(element);
	report(checker, "dangling", name,
	       format("%#x (%s): field %s holds %#x, which is in no live object", checker->block.object,
		      type_of(checker->zone, &checker->block)->name, name, handle));
	free(name);
}

static int check_block(const struct oz_block_info *block, void *arg)
{
	struct checker *checker = arg;
	const struct oz_type_info *type = type_of(checker->zone, block);

	checker->block = *block;
	checker->objects += is_object(block);
	if (block->status == OZ_BLOCK_ORPHAN)
		report(checker, "orphan", NULL,
		       format("%#x: its owner, %u, is not a client", block->object, block->owner));
	else if (block->status == OZ_BLOCK_DAMAGED)
		report(checker, "damaged", NULL, checker->below ?
		       format("%#x: its header has been overwritten; its lower neighbour is %#x",
			      block->object, checker->below) :
		       format("%#x: its header has been overwritten", block->object));
	else if (type)
		for_each_element(checker->zone, type, check_element, checker);
	else if (is_object(block) && block->type)
		report(checker, "mistyped", NULL,
		       format("%#x: its type, %u, is unknown or larger than it", block->object, block->type));
	checker->below = block->object;
	return 0;
}

static enum status check(char **args)
{
	struct checker checker = { .zone = open_source(args[0]), .problems = pack("[]") };
	size_t problems;

	if (oz_schema_checksum(checker.zone) < 0) {
		must(errno == EUCLEAN);
		report(&checker, "types", NULL, format("%s", oz_last_error()));
	}
	if (!symbols_are_whole(checker.zone)) {
		must(errno == EUCLEAN);
		report(&checker, "symbols", NULL, format("%s", oz_last_error()));
	}
	must(!oz_block_foreach(checker.zone, check_block, &checker));

	problems = json_array_size(checker.problems);
	if (options.json)
		print_json(pack("{sI sO}", "objects", (json_int_t)checker.objects,
				"problems", checker.problems));
	else
		line("Objects: %" PRIu64 ". Problems: %zu.", checker.objects, problems);
	json_decref(checker.problems);
	oz_close(checker.zone);
	return problems ? STATUS_FOUND : STATUS_OK;
}

const struct verb check_verb = {
	"check", " SOURCE", "Find damaged headers, and handle fields that dangle",
	"A stale ref is no problem, since a ref is made to outlive its object. In a zone whose\n"
	"writers are running, a handle may dangle for a moment. Exits with 1 if it finds any.\n\n"
	"Example:\n  objzone check quick.ozs\n",
	"", 1, 1, check
};
