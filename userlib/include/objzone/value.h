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
	OZ_FORM_HANDLE,		/* in as.bits */
	OZ_FORM_REF,		/* in as.bits */
	OZ_FORM_FUNCTION,	/* in as.bits */
	OZ_FORM_VEC3,		/* in as.vec3. It also has three floats as parts. */
	OZ_FORM_STRUCT,		/* this and the rest have only parts: fields, or elements */
	OZ_FORM_ARRAY,
	OZ_FORM_LIST,
	OZ_FORM_MAP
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
 * @count: the length of an array; 0 if it is not one
 * @reserved: zero
 */
struct oz_cursor {
	struct oz_zone *zone OZ_PADDED_(void *);
	void *address;
	uint32_t kind;
	uint32_t size;
	uint32_t count;
	uint32_t reserved;
};

/**
 * struct oz_part - a field or an element
 * @key: a field's name, an index from 0, or a map's key
 * @value: the part itself
 * @position: where oz_cursor_next() goes on. Except in a map, that is the next part's index.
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
 * @object: the object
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
}

/**
 * oz_cursor_form() - a value's form
 * @cursor: the value, whose address is not used
 *
 * Return: an enum oz_form, or 0 if it has no known kind.
 */
OZ_API int oz_cursor_form(const struct oz_cursor *cursor);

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
 * @outer: the value. A struct's parts include the fields that it inherits.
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
 * @key: bytes for a field's name or for text; or else a number, of any form and range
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
 * @scalar: of the same form. Integers, reals and bools can stand for each other.
 *
 * A real is rounded to fit a float. Nothing else is rounded or cut. A string needs room for a
 * NUL, cannot contain one, and is cleared to its end.
 *
 * Return: 0, or -1; errno is ERANGE if @scalar does not fit, and EINVAL for another form.
 */
OZ_API int oz_cursor_write(const struct oz_cursor *cursor, const struct oz_scalar *scalar);

/**
 * oz_cursor_clear() - make any value all zeros, and free the contents of its containers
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
