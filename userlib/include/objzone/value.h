/* SPDX-License-Identifier: MIT */
/*
 * Reading and writing values by their description, for code that was not compiled with their
 * structs: an editor, a serializer, or a binding to another language.
 *
 *	struct oz_cursor guild, name;
 *	struct oz_scalar text;
 *
 *	if (!oz_cursor_open(zone, oz_name_find(zone, "guild"), &guild) &&
 *	    !oz_cursor_find(&guild, "bag[2].name", &name) &&
 *	    oz_cursor_read(&name, &text) == OZ_FORM_BYTES)
 *		fwrite(text.as.bytes, 1, text.length, stdout);
 *
 * A cursor is like a pointer. It can be copied, needs no closing, and lasts until its object is
 * freed or a container that it lies in changes. The caller keeps other writers away. A call that
 * fails changes nothing, and errno is EUCLEAN if a container is damaged.
 */
#ifndef OBJZONE_VALUE_H
#define OBJZONE_VALUE_H

#include <objzone/type.h>

OZ_BEGIN_

/* What a value is, whatever its size and layout. Code that handles each form handles every kind. */
enum oz_form {
	OZ_FORM_SIGNED = 1,	/* in as.integer */
	OZ_FORM_UNSIGNED,	/* in as.bits */
	OZ_FORM_REAL,		/* in as.real */
	OZ_FORM_BOOL,		/* in as.bits; any but 0 is true */
	OZ_FORM_BYTES,		/* a string or text, in as.bytes and length; no NUL need follow */
	OZ_FORM_HANDLE,		/* in as.bits. So is a native pointer, which may be OZ_OUTSIDE. */
	OZ_FORM_REF,		/* in as.bits */
	OZ_FORM_FUNCTION,	/* in as.bits */
	OZ_FORM_VEC3,		/* in as.vec3. It also has three floats as parts. */
	OZ_FORM_STRUCT,		/* this and the rest have only parts: fields, or elements */
	OZ_FORM_ARRAY,
	OZ_FORM_LIST,
	OZ_FORM_MAP
};

/* What a value is for, where its kind says that. It reads as its form all the same. */
enum oz_role {
	OZ_ROLE_PLAIN,
	OZ_ROLE_ENUM,
	OZ_ROLE_FLAGS,
	OZ_ROLE_ARENA,
	OZ_ROLE_OPAQUE,		/* its bytes are kept, and may mean anything */
	OZ_ROLE_OPTIONAL,	/* a struct of "value" and "has_value"; see oz_cursor_unwrap() */
	OZ_ROLE_MUTEX,		/* this and the rest are locks, which no assignment changes */
	OZ_ROLE_CONDITION,
	OZ_ROLE_EVENT,
	OZ_ROLE_TXLOCK,
	OZ_ROLE_PROXY
};

union oz_scalar_as {
	oz_i64 integer OZ_PADDED_(oz_i64);
	oz_u64 bits;
	oz_double real;
	const char *bytes;
	struct oz_vec3 vec3;
	uint32_t reserved[4];
};

/**
 * struct oz_scalar - a value that has been read or is to be written, or a key
 * @as: the member that its form names
 * @length: of its bytes
 * @form: an enum oz_form
 * @reserved: zero
 */
struct oz_scalar {
	union oz_scalar_as as OZ_PADDED_(oz_i64);
	oz_u64 length;
	uint32_t form;
	uint32_t reserved;
};

/**
 * struct oz_cursor - where a value is, and what it is
 * @zone: which has its types and the contents of its containers
 * @address: in the zone, in a pinned part of a view, or in private memory. It may be changed
 *	to that of another value of the same description.
 * @kind: its own, or an array's elements'
 * @size: in bytes, likewise
 * @count: the length of an array, in all its dimensions together; 0 if it is not one
 * @reserved: zero
 * @detail: the library's own: what a type says beyond @kind. NULL says nothing.
 */
struct oz_cursor {
	struct oz_zone *zone OZ_PADDED_(void *);
	void *address;
	uint32_t kind;
	uint32_t size;
	uint32_t count;
	uint32_t reserved;
	const struct oz_detail *detail;
};

/**
 * struct oz_part - a field or an element
 * @key: a field's name, an index from 0, or a map's key
 * @value: the part itself
 * @position: where oz_cursor_next() goes on. In an array or a list, that is the next part's index.
 * @reserved: zero
 */
struct oz_part {
	struct oz_scalar key OZ_PADDED_(oz_i64);
	struct oz_cursor value;
	uint32_t position;
	uint32_t reserved;
};

/**
 * oz_cursor_open() - make a cursor for a whole object
 * @zone: the zone, which is mapped whole
 * @object: the object. One from oz_type_alloc_array() is an array, or if it is empty, has no parts.
 * @cursor: gets the cursor
 *
 * Return: 0, or -1; errno is EINVAL if the object has no type.
 */
OZ_API int oz_cursor_open(struct oz_zone *zone, oz_handle object, struct oz_cursor *cursor);

/**
 * oz_cursor_field() - make a cursor for a field that is already known
 * @zone: the zone
 * @base: the address of the struct or the object that has it
 * @field: with no OZ_AUTO and no size of 0, as from oz_type_field()
 * @cursor: gets the cursor
 */
OZ_INLINE void oz_cursor_field(struct oz_zone *zone, void *base, const struct oz_field *field,
			       struct oz_cursor *cursor)
{
	cursor->zone = zone;
	cursor->address = (char *)base + field->offset;
	cursor->kind = field->kind;
	cursor->size = field->size;
	cursor->count = field->count;
	cursor->reserved = 0;
	cursor->detail = field->detail;
}

/**
 * oz_cursor_form() - a value's form
 * @cursor: the value, whose address is not used
 *
 * Return: an enum oz_form, or 0 if it has no known kind.
 */
OZ_API int oz_cursor_form(const struct oz_cursor *cursor);

/**
 * oz_cursor_role() - a value's role
 * @cursor: the value, whose address is not used
 *
 * Return: an enum oz_role.
 */
OZ_API int oz_cursor_role(const struct oz_cursor *cursor);

/**
 * oz_cursor_format() - write a value's kind as text, such as "map<job,handle<item>>[2]"
 * @cursor: the value, whose address is not used. An enum is shown by its name alone.
 * @text: gets it
 * @size: of @text
 *
 * Return: as for snprintf().
 */
OZ_API int oz_cursor_format(const struct oz_cursor *cursor, char *text, size_t size);

/**
 * oz_cursor_key() - describe the keys of a map
 * @map: the map, whose address is not used
 * @key: gets a cursor whose address is NULL
 *
 * Return: 0, or -1 with errno EINVAL.
 */
OZ_API int oz_cursor_key(const struct oz_cursor *map, struct oz_cursor *key);

/**
 * oz_cursor_element() - describe the elements of a vector, an array, a list or a map
 * @outer: that value, whose address is not used
 * @element: gets a cursor whose address is NULL
 *
 * Return: 0, or -1 with errno EINVAL.
 */
OZ_API int oz_cursor_element(const struct oz_cursor *outer, struct oz_cursor *element);

/**
 * oz_cursor_length() - how many parts a value has
 * @outer: the value. A struct's parts include the fields that it inherits, and of a union only
 *	the members that its tag selects.
 *
 * Return: the number, or -1; errno is EINVAL if its form has no parts.
 */
OZ_API int64_t oz_cursor_length(const struct oz_cursor *outer);

/**
 * oz_cursor_next() - step through a value's parts: by address, or as oz_map_next() does
 * @outer: the value
 * @part: the previous one, of which only the position is read; that is 0 for the first
 *
 * Return: 1 for a part, 0 at the end, or -1.
 */
OZ_API int oz_cursor_next(const struct oz_cursor *outer, struct oz_part *part);

/**
 * oz_cursor_get() - find a part by its key
 * @outer: the value
 * @key: bytes for a field's name, an enumerator or text; or else a number, of any form and range
 * @inner: gets the part. It may be @outer.
 *
 * Return: 1, 0 if there is no such part, or -1; errno is EINVAL if @key has the wrong form.
 */
OZ_API int oz_cursor_get(const struct oz_cursor *outer, const struct oz_scalar *key,
			 struct oz_cursor *inner);

/**
 * oz_cursor_find() - find a part of a part, and so on, by a path
 * @outer: the value
 * @path: like ``bag[2].name``, ``stock[-7]`` or ``dues["smith"]``. Handles are not followed.
 *	For a key that has a quote or a NUL in it, use oz_cursor_get().
 * @inner: gets the part. It may be @outer.
 *
 * Return: 0, or -1; errno is ENOENT if there is no such part.
 */
OZ_API int oz_cursor_find(const struct oz_cursor *outer, const char *path, struct oz_cursor *inner);

/**
 * oz_cursor_seek() - find the part that has a byte
 * @outer: the value
 * @address: of the byte
 * @part: gets the part
 *
 * Return: 1, 0 if the byte is in none of its parts, or -1.
 */
OZ_API int oz_cursor_seek(const struct oz_cursor *outer, const void *address, struct oz_part *part);

/**
 * oz_cursor_read() - read a value
 * @cursor: the value
 * @scalar: gets it, or only its form from OZ_FORM_STRUCT on. Bytes stay where they are.
 *
 * Return: its form, or -1.
 */
OZ_API int oz_cursor_read(const struct oz_cursor *cursor, struct oz_scalar *scalar);

/**
 * oz_cursor_write() - write a value, as a part of the thread's transaction if it has one
 * @cursor: the value. Unless it is text, it may be in private memory.
 * @scalar: of the same form. Integers, reals and bools can stand for each other. An enum also takes
 *	an enumerator's name as bytes, and flags take several, as in "wet|cold".
 *
 * A real is rounded to fit a float. Nothing else is rounded or cut. A string needs room for a
 * NUL, cannot contain one, and is cleared to its end.
 *
 * Return: 0, or -1; errno is ERANGE if @scalar does not fit, EINVAL for another form, EPROTOTYPE
 * for an object that is not of a handle's target type, and EPERM for a lock.
 */
OZ_API int oz_cursor_write(const struct oz_cursor *cursor, const struct oz_scalar *scalar);

/**
 * oz_field_is_selected() - whether a field holds a value
 * @field: as from oz_type_field()
 * @base: the address of the struct or the object that has it
 *
 * Return: 0 for a member of a union whose tag selects another, and else 1.
 */
OZ_API int oz_field_is_selected(const struct oz_field *field, const void *base);

/**
 * oz_field_tag() - the tag that decides whether a field holds a value
 * @field: as from oz_type_field()
 *
 * Return: the tag, or NULL with no message if @field is not a member of a union.
 */
OZ_API const struct oz_field *oz_field_tag(const struct oz_field *field);

/**
 * oz_field_select() - oz_cursor_write() to a union's tag, which clears the members that it newly selects
 * @zone: the zone
 * @base: the address of the struct or the object that has the tag
 * @tag: as from oz_type_field()
 * @scalar: its new value
 *
 * Return: as oz_cursor_write().
 */
OZ_API int oz_field_select(struct oz_zone *zone, void *base, const struct oz_field *tag,
			   const struct oz_scalar *scalar);

/**
 * oz_cursor_unwrap() - find the value of an optional
 * @optional: the optional. With an address of NULL, this only describes the value.
 * @value: gets the value, or if there is none, where it would be. It may be @optional.
 *
 * Return: 1 if there is one, 0 if not, or -1 with errno EINVAL.
 */
OZ_API int oz_cursor_unwrap(const struct oz_cursor *optional, struct oz_cursor *value);

/**
 * oz_cursor_engage() - give an optional a value of zeros, unless it has one
 * @optional: the optional. oz_cursor_clear() empties it again.
 *
 * Return: 0 or -1.
 */
OZ_API int oz_cursor_engage(const struct oz_cursor *optional);

/**
 * oz_enum_nth() - list the enumerators of an enum or of flags, in order of their bits
 * @cursor: such a value, whose address is not used
 * @index: from 0
 *
 * Return: an enumerator that lasts until oz_close(), or NULL with no message if there is none.
 */
OZ_API const struct oz_enumerator *oz_enum_nth(const struct oz_cursor *cursor, uint32_t index);

/**
 * oz_enum_format() - write a number as its enumerator, or as flags such as "wet|cold|0x40"
 * @cursor: a value of that enum, whose address is not used
 * @number: as oz_cursor_read() gives it
 * @text: gets it
 * @size: of @text
 *
 * Return: as for snprintf(). That is 0 if the number, or each of its bits, has no name.
 */
OZ_API int oz_enum_format(const struct oz_cursor *cursor, uint64_t number, char *text, size_t size);

/**
 * oz_cursor_check() - whether a handle or a ref leads to what its kind says
 * @cursor: the value. One of another form passes, as does one that leads to no live object.
 *
 * Return: 0, or -1 with errno EPROTOTYPE.
 */
OZ_API int oz_cursor_check(const struct oz_cursor *cursor);

/* What oz_cursor_scan() can look for. */
#define OZ_SCAN_LINKS		0x01U	/* handles, refs and native pointers */
#define OZ_SCAN_TARGETS		0x02U	/* those of them whose kind names a target */
#define OZ_SCAN_FUNCTIONS	0x04U
#define OZ_SCAN_ENUMS		0x08U	/* and flags */
#define OZ_SCAN_ARENAS		0x10U
#define OZ_SCAN_LOCKS		0x20U
#define OZ_SCAN_OPAQUE		0x40U	/* opaque fields, and gaps that are not known to be padding */
#define OZ_SCAN_PADDING		0x80U
/* How far it looks. With neither, that is all of the value's own bytes. */
#define OZ_SCAN_CONTENTS	0x100U	/* also in lists and maps */
#define OZ_SCAN_GAPS_ONLY	0x200U	/* only between a struct's fields, and not in them */

/**
 * struct oz_found - what a scan has found
 * @value: the value. A gap is an array of u8.
 * @what: one of the ``OZ_SCAN_`` bits that were asked for
 * @mask: the bits that count in each byte: 0xff, except in one that a gap shares with a bit-field
 */
struct oz_found {
	struct oz_cursor value OZ_PADDED_(void *);
	uint32_t what;
	uint32_t mask;
};

/**
 * oz_cursor_scan() - visit the parts of a value that are of some sorts, at any depth
 * @cursor: the value. Its own bytes are visited in order of address, and damaged containers are not.
 * @wanted: ``OZ_SCAN_`` bits
 * @visit: returns 0 to go on
 * @arg: its last argument
 *
 * Return: what @visit stopped with, or 0.
 */
OZ_API int oz_cursor_scan(const struct oz_cursor *cursor, unsigned int wanted,
			  int (*visit)(const struct oz_found *found, void *arg), void *arg);

/**
 * oz_cursor_swap() - exchange two values, all but their locks
 * @one: a value
 * @other: one like it in private memory, which a transaction does not record. To free what it
 *	then holds, use oz_cursor_clear().
 *
 * Return: 0 or -1.
 */
OZ_API int oz_cursor_swap(const struct oz_cursor *one, const struct oz_cursor *other);

/**
 * oz_cursor_clear() - make all of a value but its locks zeros, and free its containers' contents
 * @cursor: the value, which may be in private memory
 *
 * Return: 0 or -1.
 */
OZ_API int oz_cursor_clear(const struct oz_cursor *cursor);

/**
 * oz_cursor_add() - insert an element into a list, or give a map's key a value
 * @outer: the list or the map
 * @key: the index or the key. For a list's end, NULL will do.
 * @from: a value of the elements' kind, or NULL; as for oz_list_insert() and oz_map_put()
 * @inner: gets the element, or is NULL
 *
 * Return: 0, or -1; errno is ERANGE if the container cannot have that key.
 */
OZ_API int oz_cursor_add(const struct oz_cursor *outer, const struct oz_scalar *key,
			 const struct oz_cursor *from, struct oz_cursor *inner);

/**
 * oz_cursor_remove() - remove an element of a list or a map
 * @outer: the list or the map
 * @key: as for oz_cursor_get()
 *
 * Return: 1 if it was there, 0 if not, or -1.
 */
OZ_API int oz_cursor_remove(const struct oz_cursor *outer, const struct oz_scalar *key);

OZ_END_

#endif /* OBJZONE_VALUE_H */
