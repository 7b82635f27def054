// SPDX-License-Identifier: MIT
/* Telling by its name that an enumerator only counts the others, as "Count" and "NUM_ITEMS" do. */
#include "type/text/text.h"

static bool is_lower(char letter)
{
	return letter >= 'a' && letter <= 'z';
}

static bool is_upper(char letter)
{
	return letter >= 'A' && letter <= 'Z';
}

/* Whether a word of @name starts or ends @at there, as in "kJobCount" and "NUM_JOBS". */
static bool is_between_words(const char *name, const char *at)
{
	if (at == name || !(is_lower(at[-1]) || is_upper(at[-1])))
		return true;
	return is_upper(*at) ? is_lower(at[-1]) : !is_lower(*at);
}

static bool has_word_for_a_count(const char *name, bool must_be_whole)
{
	static const char *const words[] = { "count", "max", "num", "last", "end", "size", "total" };

	for (const char *at = name; *at; at++) {
		for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
			size_t length = strlen(words[i]);

			if (strlen(at) >= length && oz_equal_but_for_case(at, words[i], length) &&
			    (!must_be_whole || (is_between_words(name, at) && is_between_words(name, at + length))))
				return true;
		}
	}
	return false;
}

/* Taking "Friend" for a count would let values change their meaning, so this needs a whole word. */
bool oz_is_name_of_a_count(const char *name)
{
	return has_word_for_a_count(name, true);
}

/* The word may be part of another, as in "NUMITEMS". */
bool oz_may_name_a_count(const char *name)
{
	return has_word_for_a_count(name, false);
}
