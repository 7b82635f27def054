/* SPDX-License-Identifier: MIT */
/*
 * Types, by which processes agree on the layout of objects.
 *
 *	struct monster { char name[16]; int32_t health; oz_i64 gold; oz_handle bag[4]; };
 *
 *	static const struct oz_field monster_fields[] = {
 *		OZ_FIELD(struct monster, name, OZ_STRING),
 *		OZ_FIELD(struct monster, health, OZ_I32),
 *		OZ_FIELD(struct monster, gold, OZ_I64),
 *		OZ_ARRAY(struct monster, bag, OZ_HANDLE),
 *	};
 *
 *	oz_type monster = OZ_TYPE_REGISTER(zone, "monster", struct monster, 0, monster_fields);
 *	oz_handle guard = oz_type_alloc(zone, monster, 0);
 *
 * A kind as a number says how a value is laid out. As text it can say more, and describe more:
 *
 *		OZ_FIELD_AS(struct monster, lock, "mutex"),
 *		OZ_FIELD_AS(struct monster, bag, "handle<item>[4]"),
 *		OZ_FIELD_AS(struct monster, paths, "list<list<i32>>"),
 *
 * Documentation/types.rst has all the kinds.
 */
#ifndef OBJZONE_TYPE_H
#define OBJZONE_TYPE_H

#include <objzone.h>

OZ_BEGIN_

/* 1 for a zone's first type, 2 for its second, and so on. 0 is none. */
typedef uint32_t oz_type;

#define OZ_TYPE_MAX		32767	/* types in a zone */
#define OZ_TYPE_MAX_FIELDS	4096	/* that one type adds to its parent's */
#define OZ_TYPE_MAX_DEPTH	64	/* ancestors of one type */
#define OZ_TYPE_MAX_NESTING	16	/* types within types, by value or as elements */
#define OZ_TYPE_MAX_CASES	256	/* members of unions in one type, and tag values of each */
#define OZ_ENUM_MAX		65535	/* enumerators in one enum */

/* For the 8-byte fields of shared structs. */
typedef int64_t oz_i64 OZ_ALIGN64;
typedef uint64_t oz_u64 OZ_ALIGN64;
typedef double oz_double OZ_ALIGN64;

struct oz_vec3 {
	float x, y, z;
};

enum oz_kind {
	OZ_I8 = 1, OZ_U8, OZ_I16, OZ_U16, OZ_I32, OZ_U32, OZ_I64, OZ_U64,
	OZ_FLOAT, OZ_DOUBLE,
	OZ_BOOL,	/* one byte. A field of four becomes "bool32". */
	OZ_VEC3,
	OZ_STRING,	/* a char array, which ends at its first NUL if it has one */
	OZ_HANDLE,	/* of an object or of any byte in one */
	OZ_REF,
	OZ_FUNCTION,	/* an oz_symbol; see <objzone/link.h> */
	OZ_TEXT,	/* this and the next two are in <objzone/container.h> */
	OZ_LIST,
	OZ_MAP,
	OZ_STRUCT	/* a registered type, by value */
};

/*
 * The last three need to know what they hold. A key is OZ_TEXT or an integer, and a type has to
 * be registered first. An element that is a string, an array, a list or a map needs a kind as text.
 */
#define OZ_STRUCT_OF(type)	(OZ_STRUCT | (uint32_t)(type) << 16)
#define OZ_LIST_OF(element)	(OZ_LIST | OZ_ELEMENT_(element))
#define OZ_MAP_OF(key, element)	(OZ_MAP | OZ_KIND_BASE(key) << 10 | OZ_ELEMENT_(element))
#define OZ_ELEMENT_(kind)	(OZ_KIND_BASE(kind) << 5 | ((kind) & 0xffff0000U))

/* To take such a kind apart again. Its base is an enum oz_kind. */
#define OZ_KIND_BASE(kind)	((kind) & 31U)
#define OZ_KIND_ELEMENT(kind)	(((kind) >> 5 & 31U) | ((kind) & 0xffff0000U))
#define OZ_KIND_KEY(kind)	((kind) >> 10 & 31U)
#define OZ_KIND_TYPE(kind)	((kind) >> 16)

/**
 * oz_kind_name() - the name of a kind's base, such as "i32" or "list"
 * @kind: the kind
 *
 * Return: the name, or NULL if there is no such kind.
 */
OZ_API const char *oz_kind_name(uint32_t kind);

/**
 * oz_kind_format() - write a whole kind as text, such as "map<text,monster>"
 * @zone: the zone, for the names of types
 * @kind: the kind
 * @text: gets it. OZ_NAME_MAX + 16 bytes are always enough.
 * @size: of @text
 *
 * Return: as for snprintf().
 */
OZ_API int oz_kind_format(struct oz_zone *zone, uint32_t kind, char *text, size_t size);

/**
 * oz_kind_size() - the size of a value of a kind
 * @zone: the zone, for the sizes of types
 * @kind: any but OZ_STRING
 *
 * Return: the size, or -1 with errno EINVAL.
 */
OZ_API int64_t oz_kind_size(struct oz_zone *zone, uint32_t kind);

/* As an offset: just after the field listed before, aligned alike in both widths. */
#define OZ_AUTO UINT32_MAX

struct oz_detail;
struct oz_case;

/**
 * struct oz_field - a member of a type
 * @name: UTF-8, at most OZ_NAME_MAX bytes
 * @kind: an enum oz_kind, or one made by OZ_LIST_OF(), OZ_MAP_OF() or OZ_STRUCT_OF(). With
 *	0, it and @count follow from @text, and @size is 0 or that of the whole member.
 * @offset: from the start of the object, or OZ_AUTO
 * @size: of one element. Except for a string, 0 means that of @kind.
 * @count: the length of an array, in all its dimensions together; 0 if it is not one
 * @reserved: zero
 * @text: the kind as text, or NULL. A registered field has one if that says more than @kind.
 * @mask: for OZ_BITS()
 * @detail: the library's own, which a registration does not read
 * @choice: likewise. It is set in a union's tag and members.
 */
struct oz_field {
	const char *name;
	uint32_t kind;
	uint32_t offset;
	uint32_t size;
	uint32_t count;
	uint32_t reserved[2];
	const char *text OZ_PADDED_(void *);
	const void *mask;
	const struct oz_detail *detail;
	const struct oz_case *choice;
};

/**
 * oz_kind_parse() - set a field's kind, size and count from text
 * @text: like "i32", "handle[4]", "string[16]", or "string[4][16]" for four strings
 * @field: the field. Its other members stay.
 *
 * Return: 0, or -1 with errno EINVAL.
 */
OZ_API int oz_kind_parse(const char *text, struct oz_field *field);

/**
 * oz_field_parse() - oz_kind_parse() for every kind, and a zone's types and enums
 * @zone: the zone
 * @text: also like "text", "map<text,monster>", "monster[2]" or "optional<handle<item>>"
 * @field: the field. It gets a text of its own too, which lasts until oz_close().
 *
 * Return: 0, or -1 with errno EINVAL.
 */
OZ_API int oz_field_parse(struct oz_zone *zone, const char *text, struct oz_field *field);

#define OZ_FIELD(type, member, kind) \
	OZ_MEMBER_(#member, kind, offsetof(type, member), sizeof(((type *)0)->member), 0, NULL, NULL)

#define OZ_ARRAY(type, member, kind) \
	OZ_MEMBER_(#member, kind, offsetof(type, member), sizeof(*((type *)0)->member), \
		   sizeof(((type *)0)->member) / sizeof(*((type *)0)->member), NULL, NULL)

/* A member whose kind is given as @text. One of kind "padding" is no field, and saves clear it. */
#define OZ_FIELD_AS(type, member, text) \
	OZ_MEMBER_(#member, 0, offsetof(type, member), sizeof(((type *)0)->member), 0, text, NULL)

/*
 * A member of a union, which holds a value only while the field @tag has one of the @values. Those
 * are numbers or the tag's enumerators, as in OZ_CASE(struct order, plot, "i32", kind, MOVE | GUARD).
 */
#define OZ_CASE(type, member, text, tag, values) \
	OZ_FIELD_AS(type, member, text " when " #tag "=" OZ_QUOTE_(values))

/* A bit-field, whose @text is an integer, a bool or an enum. It is for C, and best at file scope. */
#define OZ_BITS(type, member, text) \
	OZ_MEMBER_(#member, 0, 0, 0, 0, text, (&(const type){ .member = -1 }))

#define OZ_MEMBER_(name, kind, offset, size, count, text, mask) \
	{ name, kind, offset, size, count, { 0, 0 }, text, mask, NULL, NULL }
#define OZ_QUOTE_(words) #words

/**
 * struct oz_enumerator - a number's name
 * @value: the number
 * @name: UTF-8, at most OZ_NAME_MAX bytes. It does not begin like a number, and has no "|".
 */
struct oz_enumerator {
	oz_i64 value OZ_PADDED_(oz_i64);
	const char *name;
};

#define OZ_ENUMERATOR(name) { name, #name }

/* For oz_enum_define(): a value is any combination of the enumerators' bits. */
#define OZ_ENUM_FLAGS 0x01U

/**
 * oz_enum_define() - give an enum a name, by which this client's kinds can then refer to it
 * @zone: the zone. It learns of the enum from the types that have it.
 * @name: UTF-8, at most OZ_NAME_MAX bytes
 * @kind: the integer that holds a value, such as OZ_I32
 * @flags: 0 or OZ_ENUM_FLAGS
 * @enumerators: in any order. Of several for one number, the first is the one that is shown.
 * @count: how many there are
 *
 * Return: 0, or -1 with errno EINVAL.
 */
OZ_API int oz_enum_define(struct oz_zone *zone, const char *name, uint32_t kind, unsigned int flags,
			  const struct oz_enumerator *enumerators, size_t count);

/* oz_type_register() for a struct, with the alignment that it needs, and an array of its fields. */
#define OZ_TYPE_REGISTER(zone, name, type, parent, fields) \
	oz_type_register_aligned_(zone, name, sizeof(type), parent, fields, sizeof(fields) / sizeof(*(fields)), __alignof(type))

OZ_API oz_type oz_type_register_aligned_(struct oz_zone *zone, const char *name, size_t size, oz_type parent,
					 const struct oz_field *fields, size_t count, uint32_t alignment);

/**
 * oz_type_register() - add a type to a zone, or confirm that it has the same one
 * @zone: the zone. A read-only client can only confirm.
 * @name: UTF-8, at most OZ_NAME_MAX bytes
 * @size: of an object; 0 to end it after the last field, with a compiler's padding
 * @parent: the type that an object begins with, or 0
 * @fields: those that @parent does not have, in any order
 * @count: how many there are
 *
 * Two descriptions of one layout are the same type, and the zone keeps all that either says.
 *
 * Return: the type, or 0. errno is EPROTOTYPE if the zone has another layout under
 * this name, and the message gives the first difference.
 */
OZ_API oz_type oz_type_register(struct oz_zone *zone, const char *name, size_t size, oz_type parent,
				const struct oz_field *fields, size_t count);

#define OZ_WHOLE	0x01U	/* the fields are all of its members, so each gap is padding */
#define OZ_HAS_DEFAULTS	0x02U	/* some program has given it defaults */
#define OZ_IMPLICIT	0x04U	/* the library has made it for a kind, such as "optional<i32>" */

/**
 * struct oz_initializer - makes a type's defaults when a migration needs them
 * @init: given an object of the new zone, which has the defaults of the types inside it. It returns
 *	0, or fails as a load's hook does. Set this to NULL before its code is unloaded.
 * @arg: its last argument
 */
struct oz_initializer {
	int (*init)(struct oz_zone *zone, void *object, void *arg) OZ_PADDED_(void *);
	void *arg;
};

/**
 * struct oz_type_spec - for oz_type_define(). Start from zeros, as OZ_SPEC() does.
 * @name: as for oz_type_register(), like the next four
 * @size: of an object, or 0
 * @fields: those that @parent does not have
 * @count: of @fields
 * @parent: or 0
 * @flags: OZ_WHOLE; and OZ_HAS_DEFAULTS, if a load's hook is what gives them
 * @defaults: NULL, or an object whose numbers and strings a migration gives to new fields. It is
 *	copied. Where it has zeros, the types inside it decide.
 * @initializer: NULL, or another way to give defaults. It has to last until oz_close().
 * @alignment: that its objects need, up to OZ_ALIGN_MAX; or 0
 * @reserved: zero
 */
struct oz_type_spec {
	const char *name OZ_PADDED_(void *);
	size_t size;
	const struct oz_field *fields;
	size_t count;
	oz_type parent;
	uint32_t flags;
	const void *defaults;
	const struct oz_initializer *initializer;
	uint32_t alignment;
	uint32_t reserved[7];
};

/* As in ``struct oz_type_spec spec = { OZ_SPEC("hero", struct hero, fields), .flags = OZ_WHOLE };`` */
#define OZ_SPEC(its_name, type, its_fields) \
	.name = (its_name), .size = sizeof(type), .fields = (its_fields), \
	.count = sizeof(its_fields) / sizeof(*(its_fields)), .alignment = _Alignof(type)

/**
 * oz_type_define() - oz_type_register(), with padding and defaults
 * @zone: the zone
 * @spec: the type
 *
 * Return: as oz_type_register().
 */
OZ_API oz_type oz_type_define(struct oz_zone *zone, const struct oz_type_spec *spec);

/**
 * oz_type_find() - the type that has a name
 * @zone: the zone
 * @name: the name
 *
 * Return: the type, or 0 with errno ENOENT.
 */
OZ_API oz_type oz_type_find(struct oz_zone *zone, const char *name);

/**
 * struct oz_type_info - a type. The library owns it, and may add members at its end.
 * @name: its name
 * @size: of its objects
 * @parent: the type that it extends, or 0
 * @field_count: how many fields it adds to its parent's
 * @fields: those, in order of offset, with no OZ_AUTO and no size of 0
 * @flags: any of OZ_WHOLE, OZ_HAS_DEFAULTS and OZ_IMPLICIT
 * @element: 0, unless it is the type of arrays of objects, which has no size and no fields
 */
struct oz_type_info {
	const char *name;
	uint32_t size;
	oz_type parent;
	uint32_t field_count;
	const struct oz_field *fields OZ_PADDED_(void *);
	uint32_t flags;
	oz_type element;
};

/**
 * oz_type_get() - describe a type
 * @zone: the zone
 * @type: the type. To list them all, count up from 1.
 *
 * Return: a description that lasts until oz_close(), or NULL with errno ENOENT.
 */
OZ_API const struct oz_type_info *oz_type_get(struct oz_zone *zone, oz_type type);

/**
 * oz_type_field() - find a field of a type or of its ancestors
 * @zone: the zone
 * @type: the type
 * @name: the field's name
 *
 * Return: a description that lasts until oz_close(), or NULL with errno ENOENT.
 */
OZ_API const struct oz_field *oz_type_field(struct oz_zone *zone, oz_type type, const char *name);

/**
 * oz_type_field_nth() - list a type's fields, inherited ones too, in order of offset
 * @zone: the zone
 * @type: the type
 * @index: from 0
 *
 * Return: a description that lasts until oz_close(), or NULL with errno ENOENT.
 */
OZ_API const struct oz_field *oz_type_field_nth(struct oz_zone *zone, oz_type type, uint32_t index);

/**
 * oz_type_extends() - whether a type is, or descends from, another
 * @zone: the zone
 * @type: any type, or 0
 * @base: the other
 *
 * Return: 1 or 0.
 */
OZ_API int oz_type_extends(struct oz_zone *zone, oz_type type, oz_type base);

/**
 * oz_type_alloc() - allocate a cleared object of a type
 * @zone: the zone
 * @type: the type
 * @flags: OZ_OWNED, OZ_UNLOGGED. The object is always cleared.
 *
 * Return: its handle, or 0.
 */
OZ_API oz_handle oz_type_alloc(struct oz_zone *zone, oz_type type, unsigned int flags);

/**
 * oz_type_alloc_array() - allocate one cleared object that is an array of a type
 * @zone: the zone
 * @type: of its elements
 * @count: of those. oz_realloc() can change that, and oz_size_of() tells it.
 * @flags: 0 or OZ_OWNED
 *
 * The object's own type is another, such as "monster[]", which this registers if need be.
 *
 * Return: its handle, which is also the first element's; or 0.
 */
OZ_API oz_handle oz_type_alloc_array(struct oz_zone *zone, oz_type type, size_t count, unsigned int flags);

/**
 * oz_type_of() - an object's type
 * @zone: the zone
 * @object: the object
 *
 * Return: the type, 0 for plain bytes, or -1 with the errors of oz_free().
 */
OZ_API int32_t oz_type_of(struct oz_zone *zone, oz_handle object);

/**
 * oz_object_foreach() - visit live objects in order of handle
 * @zone: the zone. Objects that come meanwhile may or may not be visited.
 * @type: visit only those of this type or one that extends it; 0 for all
 * @visit: returns 0 to go on. It may free any object, which is then not visited.
 * @arg: its last argument
 *
 * Return: what @visit stopped with, 0 at the end, or -1.
 */
OZ_API int oz_object_foreach(struct oz_zone *zone, oz_type type,
			     int (*visit)(oz_handle object, void *arg), void *arg);

/**
 * oz_schema_checksum() - a checksum of the names and layouts of all of a zone's types
 * @zone: the zone
 *
 * It does not depend on the width, on the order of registration, or on how much the types say.
 *
 * Return: a 32-bit value, or -1.
 */
OZ_API int64_t oz_schema_checksum(struct oz_zone *zone);

OZ_END_

#endif /* OBJZONE_TYPE_H */
