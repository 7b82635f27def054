// SPDX-License-Identifier: MIT
/* Tables of enumerators. */
#include "type/detail.h"

const struct oz_detail oz_no_detail;

int oz_order_numbers(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static int order_by_name(const void *a, const void *b)
{
	const struct oz_enumerator *const *left = a, *const *right = b;

	return strcmp((*left)->name, (*right)->name);
}

/* Both lie in the caller's array, so of two names for one number, the earlier stays first. */
static int order_by_value(const void *a, const void *b)
{
	const struct oz_enumerator *const *left = a, *const *right = b;
	int order = oz_order_numbers(&(*left)->value, &(*right)->value);

	return order ? order : (*left > *right) - (*left < *right);
}

/* Text such as "wet|0x40" has to mean one thing. */
static int check_name(const char *name)
{
	char copy[OBJZONE_NAME_SIZE];
	int ret = oz_name_copy(copy, name, "an enumerator");

	if (!ret && (strchr("+- 0123456789", *name) || strchr(name, '|') || name[strlen(name) - 1] == ' '))
		return oz_fail(-EINVAL,
			       "an enumerator cannot begin like a number, have a '|', or have a space at either end, and '%s' does",
			       name);
	return ret;
}

static struct oz_enum *allocate(struct oz_chain *chain, const char *label, size_t count)
{
	struct oz_enum *names = oz_chain_alloc(chain, sizeof(*names));

	if (!names)
		return NULL;
	names->label = oz_chain_text(chain, label, strlen(label));
	names->count = (uint32_t)count;
	names->by_value = oz_chain_alloc(chain, count * sizeof(*names->by_value));
	names->by_name = oz_chain_alloc(chain, count * sizeof(void *));
	return names->label && names->by_value && names->by_name ? names : NULL;
}

/* The table gets copies of all the names. */
const struct oz_enum *oz_enum_create(struct oz_chain *chain, const char *label,
				     const struct oz_enumerator *enumerators, size_t count)
{
	char checked[OBJZONE_NAME_SIZE];
	int ret = oz_name_copy(checked, label, "an enum");
	struct oz_enum *names;

	if (!ret && count > OZ_ENUM_MAX)
		ret = oz_fail(-E2BIG, "enum '%s' has more than %d enumerators", label, OZ_ENUM_MAX);
	for (size_t i = 0; !ret && i < count; i++)
		ret = check_name(enumerators[i].name);
	if (ret)
		return ERR_PTR(ret);
	names = allocate(chain, label, count);
	if (!names)
		return ERR_PTR(oz_fail_errno(-ENOMEM, "describe an enum"));

	for (size_t i = 0; i < count; i++)
		names->by_name[i] = &enumerators[i];
	qsort(names->by_name, count, sizeof(void *), order_by_value);
	for (size_t i = 0; i < count; i++) {
		const struct oz_enumerator *given = names->by_name[i];

		names->by_value[i].value = given->value;
		names->by_value[i].name = oz_chain_text(chain, given->name, strlen(given->name));
		if (!names->by_value[i].name)
			return ERR_PTR(oz_fail_errno(-ENOMEM, "describe an enum"));
		names->has_negative |= given->value < 0;
		names->by_name[i] = &names->by_value[i];
	}

	qsort(names->by_name, count, sizeof(void *), order_by_name);
	for (size_t i = 1; i < count; i++) {
		if (!order_by_name(&names->by_name[i - 1], &names->by_name[i]))
			return ERR_PTR(oz_fail(-EINVAL, "enum '%s' has two enumerators named '%s'", label,
					       names->by_name[i]->name));
	}
	return names;
}

const struct oz_enumerator *oz_enum_by_name(const struct oz_enum *names, const char *name)
{
	const struct oz_enumerator wanted = { .name = name }, *key = &wanted, **found;

	found = bsearch(&key, names->by_name, names->count, sizeof(void *), order_by_name);
	return found ? *found : NULL;
}

/* The first of those that have @value. Any others follow it. */
const struct oz_enumerator *oz_enum_by_value(const struct oz_enum *names, uint64_t value)
{
	uint32_t low = 0, high = names->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if ((uint64_t)names->by_value[middle].value < value)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == names->count || (uint64_t)names->by_value[low].value != value)
		return NULL;
	return &names->by_value[low];
}

bool oz_enums_are_equal(const struct oz_enum *one, const struct oz_enum *other)
{
	if (one->count != other->count)
		return false;
	for (uint32_t i = 0; i < one->count; i++) {
		if (one->by_name[i]->value != other->by_name[i]->value ||
		    order_by_name(&one->by_name[i], &other->by_name[i]))
			return false;
	}
	return true;
}
