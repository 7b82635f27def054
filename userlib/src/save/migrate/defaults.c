// SPDX-License-Identifier: MIT
/*
 * The values of new fields. A type's defaults are made once, when they are first needed, in an
 * object of the new zone: its *prototype*. It starts with those of its parent and of the types
 * inside it, and the type's own sample and initializer then have their say.
 */
#include "save/migrate/private.h"

/* In place of a handle, for a type whose defaults are all zeros. */
#define NO_PROTOTYPE UINT32_MAX

struct copy {
	oz_ref root;
	int error;
};

/* After an error, the rest are emptied, so that none shares the prototype's storage. */
static void give_own_storage(const struct oz_cursor *container, void *arg)
{
	struct copy *copy = arg;

	if (!copy->error)
		copy->error = oz_container_unshare(container, copy->root);
	if (copy->error)
		oz_container_store(container->address, 0);
}

static int copy_into(oz_ref root, const struct oz_cursor *value, const char *defaults)
{
	struct oz_cursor from = oz_cursor_at(*value, defaults);
	struct copy copy = { root, 0 };

	if (oz_detail_of(value)->bit_width) {
		oz_number_put(value, oz_integer_load(&from));
	} else if (!oz_is_zero(defaults, oz_cursor_bytes(value))) {
		memcpy(value->address, defaults, oz_cursor_bytes(value));
		oz_value_visit(value, give_own_storage, &copy);
	}
	return copy.error;
}

/* @value is zeros, in the object that is being converted. */
int oz_defaults_copy(struct oz_migrator *migrator, const struct oz_cursor *value, const char *defaults)
{
	return copy_into(migrator->root, value, defaults);
}

/* A sample is in private memory, so only its numbers and strings mean anything. */
static void overlay(const struct oz_cursor *value, const char *sample)
{
	struct oz_cursor part, from = oz_cursor_at(*value, sample);
	enum oz_form form = oz_form_of(value);
	struct oz_parts parts;

	if (oz_is_zero(sample, oz_cursor_bytes(value)) || oz_is_container(value) || oz_is_link(value) ||
	    oz_role_is_lock(oz_role_of(value)))
		return;
	if (oz_detail_of(value)->bit_width) {
		if (oz_integer_load(&from))
			oz_number_put(value, oz_integer_load(&from));
	} else if (form < OZ_FORM_STRUCT || oz_role_of(value) == OZ_ROLE_OPAQUE) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the object has been allocated */
		memcpy(value->address, sample, oz_cursor_bytes(value));
	} else if (oz_parts_open(&from, &parts)) {
		for (uint32_t slot = 0; slot < parts.slots; slot++) {
			if (!oz_part_at(&parts, slot, &part))
				continue;
			from = oz_cursor_at(part, (char *)value->address + ((const char *)part.address - sample));
			overlay(&from, part.address);
		}
	}
}

static const char *prototype_of(struct oz_migrator *migrator, const struct oz_layout *type);

/* The layout of the struct that @value is, or is an array of; or NULL. */
static const struct oz_layout *struct_in(struct oz_migrator *migrator, const struct oz_cursor *value)
{
	const struct oz_layout *type = NULL;

	if (OZ_KIND_BASE(value->kind) == OZ_STRUCT)
		type = oz_layout_known(migrator->options->schema, OZ_KIND_TYPE(value->kind));
	return type && type->purpose != OZ_FOR_OPTIONAL ? type : NULL;
}

/*
 * Give the object @root the defaults of @type's parent and fields. With no @root, only return
 * whether there are any.
 */
static int inherit(struct oz_migrator *migrator, const struct oz_layout *type, oz_ref root)
{
	struct oz_zone *zone = migrator->public.zone;
	int ret = 0;

	for (uint32_t i = type->parent ? 0 : 1; !ret && i <= type->info.field_count; i++) {
		const struct oz_field *field = i ? &type->fields[i - 1] : NULL;
		struct oz_cursor value = field ? oz_description_of(zone, field) : oz_cursor_of_type(zone, type->parent, NULL);
		const struct oz_layout *inner = field && oz_field_is_case(field) ? NULL : struct_in(migrator, &value);
		const char *defaults = inner ? prototype_of(migrator, inner) : NULL;
		uint32_t count = MAX(value.count, 1);

		if (IS_ERR(defaults) || (defaults && !root))
			return IS_ERR(defaults) ? PTR_ERR(defaults) : 1;
		value.count = 0;
		for (uint32_t j = 0; defaults && !ret && j < count; j++) {
			value.address = (char *)oz_ptr(zone, (oz_handle)root) + (field ? field->offset : 0) + j * value.size;
			ret = copy_into(root, &value, defaults);
		}
	}
	return ret;
}

static int ask_program(struct oz_migrator *migrator, const struct oz_layout *type, oz_handle object)
{
	const struct oz_load_options *options = migrator->options;
	const struct oz_defaults *defaults = type->defaults;
	const struct oz_initializer *initializer = defaults ? defaults->initializer : NULL;
	struct oz_zone *zone = migrator->public.zone;
	struct oz_cursor value = oz_cursor_of_type(zone, type, oz_ptr(zone, object));
	uint32_t failures = oz_failures;
	int failed = 0;

	errno = 0;
	if (defaults && defaults->sample)
		overlay(&value, defaults->sample);
	if (initializer && initializer->init)
		failed = initializer->init(zone, value.address, initializer->arg);
	if (!defaults && type->info.flags & OZ_HAS_DEFAULTS && options->defaults)
		failed = options->defaults(&migrator->public, object, options->arg);
	return failed ? oz_fail_hook(failures, "making the defaults", type->info.name) : 0;
}

/* @type is the schema's. Types nest and descend only so deep, which bounds the recursion. */
static const char *prototype_of(struct oz_migrator *migrator, const struct oz_layout *type)
{
	oz_handle *prototype = &migrator->prototypes[type->id];
	struct oz_zone *zone = migrator->public.zone;
	int ret;

	if (*prototype)
		return *prototype == NO_PROTOTYPE ? NULL : oz_ptr(zone, *prototype);
	ret = type->info.flags & OZ_HAS_DEFAULTS ? 1 : inherit(migrator, type, 0);
	if (!ret)
		*prototype = NO_PROTOTYPE;
	if (ret <= 0)
		return ERR_PTR(ret);
	ret = oz_do_alloc_aligned(zone, type->info.size, OZ_ZERO, (uint16_t)type->id, type->align_shift, prototype);
	if (!ret)
		ret = inherit(migrator, type, oz_ref_unchecked(zone, *prototype));
	if (!ret)
		ret = ask_program(migrator, type, *prototype);
	return ret ? ERR_PTR(ret) : oz_ptr(zone, *prototype);
}

/* The defaults of a struct, an error, or NULL for zeros and for any other value. */
const char *oz_defaults_of(struct oz_migrator *migrator, const struct oz_cursor *value)
{
	const struct oz_layout *type = value->count ? NULL : struct_in(migrator, value);

	return type ? prototype_of(migrator, type) : NULL;
}

void oz_defaults_end(const struct oz_migrator *migrator)
{
	OZ_KEEP_ERROR;
	for (oz_type id = 1; oz_layout_known(migrator->options->schema, id); id++) {
		if (migrator->prototypes[id] != NO_PROTOTYPE)
			oz_destroy(migrator->public.zone, migrator->prototypes[id]);
	}
}
