/* SPDX-License-Identifier: MIT */
/*
 * Kinds as text. Programs write them, and records store them, so one parser checks both.
 *
 *	field:	kind [ ":" width [ "@" first bit ] ] [ "when" tag "=" value { "|" value } ]
 *	kind:	base { "[" length "]" }
 *	base:	word | name | word "<" kind [ "," kind ] ">" | word "<" target ">" |
 *		( "enum" | "flags" ) name "<" integer ">" "{" [ name [ "=" number ] { "," ... } ] "}"
 *
 * A name may stand in double quotes, where a backslash keeps the next byte. Each take_ function
 * moves past what it has read.
 */
#ifndef OZ_TYPE_TEXT_H
#define OZ_TYPE_TEXT_H

#include "type/private.h"

/* What follows a word, or what else is special about it. */
enum oz_syntax {
	OZ_SYNTAX_PLAIN,
	OZ_SYNTAX_CHAR,
	OZ_SYNTAX_BOOL32,
	OZ_SYNTAX_ARRAY,
	OZ_SYNTAX_OPTIONAL,
	OZ_SYNTAX_PAIR,
	OZ_SYNTAX_ENUM,
	OZ_SYNTAX_OPAQUE,
	OZ_SYNTAX_PADDING,
	OZ_SYNTAX_POINTER,
	OZ_SYNTAX_VAGUE,
};

/* What a handle, a ref or a pointer is called, without its target. */
static inline const char *oz_link_word(const struct oz_cursor *link)
{
	if (oz_is_pointer(link))
		return link->kind == OZ_U32 ? "ptr32" : "ptr64";
	return oz_kinds[link->kind].name;
}

/* A word that the library knows. @count is of a lock's words. */
struct oz_keyword {
	const char *name;
	uint8_t kind;
	uint8_t syntax;
	uint8_t role;
	uint8_t count;
};

/**
 * struct oz_spelling - a field's kind, once it has been read
 * @value: its description
 * @is_padding: it is no field at all
 * @has_first_bit: a bit-field says where it begins
 * @first_bit: from the field's offset
 * @tag: the name of its union's tag, or NULL
 * @tag_values: the rest of the text, for oz_case_parse()
 */
struct oz_spelling {
	struct oz_cursor value;
	bool is_padding;
	bool has_first_bit;
	uint32_t first_bit;
	const char *tag;
	const char *tag_values;
};

enum oz_verbosity {
	OZ_TEXT_LEAST,
	OZ_TEXT_BRIEF,	/* for people: enums by their names alone, and no quotes */
	OZ_TEXT_FULL,
};

/* count.c */
bool oz_is_name_of_a_count(const char *name);
bool oz_may_name_a_count(const char *name);

/* format.c */
void oz_name_print(struct oz_buffer *out, const char *name);
void oz_kind_print(struct oz_buffer *out, const struct oz_cursor *value, enum oz_verbosity verbosity);
void oz_field_print(struct oz_buffer *out, struct oz_zone *zone, const struct oz_field *field,
		    enum oz_verbosity verbosity);

/* parse.c */
int oz_spelling_parse(struct oz_zone *zone, const struct oz_scope *scope, struct oz_chain *chain,
		      const char *text, bool is_canonical, struct oz_spelling *spelling);
int oz_case_parse(struct oz_chain *chain, const char *text, const struct oz_cursor *tag,
		  struct oz_case *choice);
bool oz_enumerator_fits(uint32_t kind, bool is_flags, bool is_negative, uint64_t *value);

/* word.c */
const char *oz_skip_spaces(const char *text);
size_t oz_word_length(const char *text);
const struct oz_keyword *oz_keyword_find(const char *word, size_t length);
bool oz_name_is_reserved(const char *name);
const char *oz_role_name(uint32_t role);
bool oz_equal_but_for_case(const char *one, const char *other, size_t length);
bool oz_take_number(const char **text, bool *is_negative, uint64_t *value);
uint32_t oz_take_length(const char **text);
int oz_fail_vague(const char *word);

#endif /* OZ_TYPE_TEXT_H */
