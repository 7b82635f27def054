// SPDX-License-Identifier: MIT
/* Signatures as text. */
#include <stdio.h>

#include "link/private.h"

static int parse_variable(const char *text, struct oz_field *value, char *canonical)
{
	int ret = oz_scalar_parse(text, value);

	if (ret)
		return ret;
	canonical = stpcpy(canonical, oz_kind_name(value->kind));
	if (value->count)
		canonical += sprintf(canonical, "[%u]", value->count);
	if (value->kind == OZ_STRING)
		sprintf(canonical, "[%u]", value->size);
	return 0;
}

static int parse_function(const char *text, struct oz_symbol_info *info, uint32_t *args,
			  char *canonical)
{
	const char *rest = text;
	bool is_sound;

	info->value.kind = oz_take_scalar(&rest);
	is_sound = (info->value.kind || oz_take(&rest, "void")) && oz_take(&rest, "(");
	canonical += sprintf(canonical, "%s(", oz_kind_name(info->value.kind) ?: "void");

	if (is_sound && !oz_take(&rest, "void") && !oz_take(&(const char *){ rest }, ")")) {
		do {
			uint32_t kind = oz_take_scalar(&rest);

			if (info->arg_count == OZ_ARGS_MAX)
				return oz_fail(-E2BIG, "a function has at most %d arguments", OZ_ARGS_MAX);
			canonical += sprintf(canonical, "%s%s", info->arg_count ? ", " : "",
					     oz_kind_name(kind) ?: "");
			args[info->arg_count++] = kind;
			is_sound = kind;
		} while (is_sound && oz_take(&rest, ","));
	}
	sprintf(canonical, ")");

	if (is_sound && oz_take(&rest, ")") && oz_is_at_end(rest))
		return 0;
	return oz_fail(-EINVAL,
		       "'%s' goes wrong at '%s': write one like 'void(i32, string)', with " OZ_SCALAR_NAMES,
		       text, rest);
}

/* Fill in all of @info that a signature gives. */
int oz_signature_parse(const char *text, struct oz_symbol_info *info, uint32_t args[OZ_ARGS_MAX],
		       char canonical[OZ_SIGNATURE_SIZE])
{
	info->is_variable = !strchr(text, '(');
	info->signature = canonical;
	info->args = args;
	return info->is_variable ? parse_variable(text, &info->value, canonical) :
				   parse_function(text, info, args, canonical);
}
