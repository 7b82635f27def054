// SPDX-License-Identifier: MIT
#include "tool.h"

struct checker {
	struct oz_zone *zone;
	struct oz_block_info block;
	uint64_t objects;
	bool has_damage;
	json_t *problems;
};

/* Takes @message over. It and @path are escaped. */
static void report(struct checker *checker, const char *kind, const char *path, char *message)
{
	append(checker->problems, pack("{ss sI so so}", "kind", kind,
				       "handle", (json_int_t)checker->block.object,
				       "name", json_escaped(path),
				       "message", json_escaped(message)));
	if (!options.json) {
		print_escaped("%s", message);
		putchar('\n');
	}
	free(message);
}

static void report_field(struct checker *checker, const char *kind, const char *path, char *fault)
{
	char *type = escape(type_of(checker->zone, &checker->block)->name);

	report(checker, kind, path,
	       format("%#x (%s): field %s %s", checker->block.object, type, path, fault));
	free(type);
	free(fault);
}

static bool can_be_wrong(uint32_t kind)
{
	return kind == OZ_HANDLE || kind == OZ_REF || kind > OZ_FUNCTION;
}

/* To a walker, a native pointer is a number. */
static bool can_be_wrong_or_point(uint32_t kind)
{
	return can_be_wrong(kind) || kind == OZ_U32 || kind == OZ_U64;
}

/* As in C, a pointer may be just past its object. */
static bool is_end_pointer(const struct oz_cursor *link, oz_handle handle)
{
	struct oz_block_info target;

	return link->kind != OZ_HANDLE && follow(link->zone, handle - 1, &target);
}

static void check_value(const struct visited *visited, void *arg)
{
	oz_handle storage = (oz_handle)storage_of(&visited->value);
	struct checker *checker = arg;
	struct oz_zone *zone = checker->zone;
	struct oz_block_info target;
	struct oz_scalar scalar;
	int form = visited->children.is_damaged ? -1 : oz_cursor_read(&visited->value, &scalar);
	oz_handle handle = form == OZ_FORM_HANDLE && !oz_cursor_role(&visited->value) ? (oz_handle)scalar.as.bits : 0;

	if (form < 0)
		report_field(checker, "container", visited->path,
			     format("cannot be read: %s", oz_last_error()));
	else if (storage && (oz_handle)root_of(zone, storage) != checker->block.object)
		report_field(checker, "container", visited->path,
			     format("has the storage of another object, as after a copy by memcpy()"));
	else if (handle == OZ_OUTSIDE && visited->value.kind != OZ_HANDLE)
		report_field(checker, "dangling", visited->path, format("leads out of the zone"));
	else if (handle && !follow(zone, handle, &target) && !is_in_storage(zone, handle) && !is_end_pointer(&visited->value, handle))
		report_field(checker, "dangling", visited->path,
			     format("holds %#x, which is in no live object", handle));
	else if (oz_cursor_check(&visited->value))
		report_field(checker, "target", visited->path, format("is wrong: %s", oz_last_error()));
}

/* Storage that is still being made has an owner. */
static void check_storage(struct checker *checker)
{
	oz_ref root = root_of(checker->zone, checker->block.object);

	if (!checker->block.owner && !oz_ref_handle(checker->zone, root) && errno != EUCLEAN)
		report(checker, "storage", NULL,
		       format("%#x: these %u bytes of a container have outlived object %#x; oz_repair() frees them",
			      checker->block.object, checker->block.size, (oz_handle)root));
}

/* In a snapshot, an orphan is merely damaged. */
static struct oz_block_info with_orphans_told(struct oz_zone *zone,
					      const struct oz_block_info *block)
{
	struct oz_block_info live;

	if (block->status == OZ_BLOCK_DAMAGED &&
	    !oz_block_at(original_of(zone), block->object, &live) &&
	    live.object == block->object && live.status == OZ_BLOCK_ORPHAN)
		return live;
	return *block;
}

/* What overran may be an object that a snapshot leaves out, so this asks the zone itself. */
static void report_damage(struct checker *checker)
{
	oz_handle object = checker->block.object;
	struct oz_block_info below;
	char *suspect;

	/* A handle is an offset plus one, so this is the byte before the header. */
	if (!checker->block.offset)
		suspect = format("it has no lower neighbour");
	else if (oz_block_at(original_of(checker->zone), checker->block.offset, &below))
		suspect = format("the space below it is free, so a freed object may have overrun");
	else
		suspect = format("its lower neighbour is %#x", below.object);
	report(checker, "damaged", NULL, format("%#x: its header has been overwritten; %s", object, suspect));
	free(suspect);
}

static int check_block(const struct oz_block_info *listed, void *arg)
{
	struct checker *checker = arg;
	const struct oz_type_info *type = type_of(checker->zone, listed);
	const struct oz_block_info *block = &checker->block;

	checker->block = with_orphans_told(checker->zone, listed);
	checker->has_damage |= block->status == OZ_BLOCK_ORPHAN || block->status == OZ_BLOCK_DAMAGED;
	checker->objects += is_object(block);
	if (block->status == OZ_BLOCK_ORPHAN)
		report(checker, "orphan", NULL,
		       format("%#x: its owner, %u, is not a client or an arena", block->object, block->owner));
	else if (block->status == OZ_BLOCK_DAMAGED)
		report_damage(checker);
	else if (block->status == OZ_BLOCK_LIVE && block->type == OZ_TYPE_STORAGE)
		check_storage(checker);
	else if (type)
		walk_object(&(struct walker){ check_value, oz_address(checker->zone) ? can_be_wrong_or_point : can_be_wrong, checker, NULL }, checker->zone,
			    block, oz_ptr(checker->zone, block->object));
	else if (is_object(block) && block->type && !OZ_IS_TYPE_ALIGNED(block->type))
		report(checker, "mistyped", NULL,
		       format("%#x: its type, %u, is unknown or larger than it", block->object, block->type));
	return 0;
}

static enum status check(char **args)
{
	struct checker checker = { .zone = open_values(args[0]), .problems = pack("[]") };
	struct oz_zone *original = original_of(checker.zone);
	size_t problems;

	if (oz_schema_checksum(original) < 0) {
		must(errno == EUCLEAN);
		report(&checker, "types", NULL, format("%s", oz_last_error()));
	}
	if (!symbols_are_whole(original)) {
		must(errno == EUCLEAN);
		report(&checker, "symbols", NULL, format("%s", oz_last_error()));
	}
	must(!oz_block_foreach(checker.zone, check_block, &checker));

	/* Only the library knows what OBJZONE_DEBUG fills blocks with. */
	checker.block.object = 0;
	if (!checker.has_damage && oz_check(original) && errno == EUCLEAN)
		report(&checker, "stray", NULL, format("%s", oz_last_error()));

	problems = json_array_size(checker.problems);
	if (options.json)
		print_json(pack("{sI sO}", "objects", (json_int_t)checker.objects,
				"problems", checker.problems));
	else
		line("Objects: %" PRIu64 ". Problems: %zu.", checker.objects, problems);
	json_decref(checker.problems);
	close_values(checker.zone);
	return problems ? STATUS_FOUND : STATUS_OK;
}

const struct verb check_verb = {
	"check", " SOURCE [--live]", "Find damage, handles that lead astray, and storage that has leaked",
	"A stale ref is no problem, since a ref is made to outlive its object. A handle that is\n"
	"changed under no lock may dangle for a moment. Exits with 1 if it finds any problem.\n"
	LIVE_HELP
	"Example:\n  objzone check quick.ozs\n",
	"l", 1, 1, check
};
