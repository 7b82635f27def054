// SPDX-License-Identifier: MIT
/* Kinds and signatures as text. Spaces may stand between any two words or marks. */
#include <stdio.h>
#include <stdlib.h>

#include "link/private.h"

#define SPACES	" \t\r\n"
#define KINDS	"i8, u8, i16, u16, i32, u32, i64, u64, float, double, bool, vec3, string, handle, ref or function"

/* Skip @token, if it is next. */
static bool take(const char **text, const char *token)
{
	const char *start = *text + strspn(*text, SPACES);

	if (strncmp(start, token, strlen(token)) != 0)
		return false;
	*text = start + strlen(token);
	return true;
}

static bool is_at_end(const char *text)
{
	return !text[strspn(text, SPACES)];
}

/* The first match is the right one, because no kind's name begins with another's. */
static uint32_t take_kind(const char **text)
{
	for (uint32_t kind = 1; oz_kind_name(kind); kind++) {
		if (take(text, oz_kind_name(kind)))
			return kind;
	}
	return 0;
}

/* Returns 0, and skips nothing, unless a length in brackets is next. */
static uint32_t take_length(const char **text)
{
	unsigned long long length;
	const char *rest = *text;
	char *end;

	if (!take(&rest, "["))
		return 0;
	length = strtoull(rest, &end, 10);
	rest = end;
	if (!length || length > UINT32_MAX || !take(&rest, "]"))
		return 0;
	*text = rest;
	return (uint32_t)length;
}

static int parse_kind(const char *text, struct oz_field *field)
{
	const char *rest = text;
	uint32_t kind = take_kind(&rest), count = take_length(&rest), size = oz_kind_size(kind);

	if (kind == OZ_STRING)
		size = take_length(&rest);
	if (kind == OZ_STRING && !size) {
		size = count;
		count = 0;
	}

	if (!kind || !is_at_end(rest))
		return oz_fail(-EINVAL,
			       "'%s' is not a kind: write " KINDS ", and then any length from [1] up",
			       text);
	if (!size)
		return oz_fail(-EINVAL, "a string needs a size, as in 'string[16]'");
	field->kind = kind;
	field->size = size;
	field->count = count;
	return 0;
}

int oz_kind_parse(const char *text, struct oz_field *field)
{
	return oz_result(parse_kind(text, field));
}

static int parse_variable(const char *text, struct oz_field *value, char *canonical)
{
	int ret = parse_kind(text, value);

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

	info->value.kind = take_kind(&rest);
	is_sound = (info->value.kind || take(&rest, "void")) && take(&rest, "(");
	canonical += sprintf(canonical, "%s(", oz_kind_name(info->value.kind) ?: "void");

	if (is_sound && !take(&rest, "void") && rest[strspn(rest, SPACES)] != ')') {
		do {
			uint32_t kind = take_kind(&rest);

			if (info->arg_count == OZ_ARGS_MAX)
				return oz_fail(-E2BIG, "a function has at most %d arguments", OZ_ARGS_MAX);
			canonical += sprintf(canonical, "%s%s", info->arg_count ? ", " : "",
					     oz_kind_name(kind) ?: "");
			args[info->arg_count++] = kind;
			is_sound = kind;
		} while (is_sound && take(&rest, ","));
	}
	sprintf(canonical, ")");

	if (is_sound && take(&rest, ")") && is_at_end(rest))
		return 0;
	return oz_fail(-EINVAL,
		       "'%s' goes wrong at '%s': write one like 'void(i32, string)', with " KINDS,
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
