// SPDX-License-Identifier: MIT
/* Numbers, as people type them. */
#include <ctype.h>

#include "tool.h"

struct unit {
	const char *name;
	double factor;
};

/* A number and one of @units, in any case and with any spaces. Returns -1 if it is not that. */
static double parse_amount(const char *text, const struct unit *units, size_t count)
{
	char *rest, unit[16], extra;
	double amount = strtod(text, &rest);
	int words = sscanf(rest, "%15s %c", unit, &extra);

	/* NaN fails the comparison too. */
	if (rest == text || !(amount >= 0) || words > 1)
		return -1;
	for (size_t i = 0; i < count; i++) {
		if (!strcasecmp(words == 1 ? unit : "", units[i].name))
			return amount * units[i].factor;
	}
	return -1;
}

#define MULTIPLE(letter, shift) \
	{ letter, 1 << (shift) }, { letter "b", 1 << (shift) }, { letter "ib", 1 << (shift) }

uint64_t parse_size(const char *text)
{
	static const struct unit units[] = {
		{ "", 1 }, { "b", 1 }, { "bytes", 1 },
		MULTIPLE("k", 10), MULTIPLE("m", 20), MULTIPLE("g", 30),
	};
	double bytes = parse_amount(text, units, ARRAY_SIZE(units));

	/* In "65.536" the dot groups digits, or the unit is missing. */
	if (bytes < 1 || (strchr(text, '.') && !strpbrk(text, "kKmMgGeE")))
		die(STATUS_USAGE,
		    "'%s' is not a size: write it like 16M, 1.5 GiB, 65536 or 0x10000, with no separators",
		    text);
	if (bytes > 0x1p62)
		die(STATUS_USAGE, "'%s' is too large: the limit is 4 GiB less 64 KiB", text);
	return (uint64_t)bytes;
}

double parse_seconds(const char *text)
{
	static const struct unit units[] = {
		{ "", 1 }, { "ms", 0.001 }, { "s", 1 }, { "sec", 1 }, { "m", 60 }, { "min", 60 },
	};
	double seconds = parse_amount(text, units, ARRAY_SIZE(units));

	if (seconds < 0.001 || seconds > 86400)
		die(STATUS_USAGE, "'%s' is not an interval from 1 ms to a day: write it like 2, 0.5s or 100ms",
		    text);
	return seconds;
}

/* Decimal, even with leading zeros, or hexadecimal after 0x. */
bool parse_number(const char *text, uint32_t *number)
{
	unsigned long long value;
	char *end;

	text += strspn(text, " \t");
	value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	*number = (uint32_t)value;
	return isdigit((unsigned char)*text) && !end[strspn(end, " \t\r\n")] && value <= UINT32_MAX;
}
