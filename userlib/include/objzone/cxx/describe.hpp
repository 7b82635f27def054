// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: describing a struct in one line, and refusing what cannot be shared.
#ifndef OBJZONE_CXX_DESCRIBE_HPP
#define OBJZONE_CXX_DESCRIBE_HPP

#include <array>
#include <cstddef>

#include <objzone/cxx/containers.hpp>
#include <objzone/sync.h>

// After a struct, in its namespace: the name of its type in zones, and all of its members.
#define OZ_DESCRIBE(Type, name, ...) OZ_DESCRIBE_DERIVED(Type, void, name, __VA_ARGS__)

// The same for one with a base that has been described. List only the members that it adds.
#define OZ_DESCRIBE_DERIVED(Type, Base, name, ...) \
	_Pragma("GCC diagnostic push") \
	_Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"") \
	[[maybe_unused]] constexpr auto oz_description_(::oz::detail::tag<Type>) \
	{ \
		using oz_type_ = Type; \
		constexpr ::oz::detail::member oz_members_[] = { OZ_EXPAND_(OZ_EACH_(__VA_ARGS__, oz_end_, ~)) }; \
		constexpr auto oz_result_ = ::oz::detail::describe<Type, Base>(name, oz_members_); \
		static_assert(oz_result_.is_aligned, "objzone: " #Type " would be laid out differently in the other width: " \
			      "use oz_i64, oz_u64 and oz_double for members of 8 bytes, and do not pack it"); \
		static_assert(!oz_result_.is_aligned || oz_result_.is_whole || std::is_polymorphic_v<Type>, \
			      "objzone: " #Type " has a member or a base that is not listed here"); \
		return oz_result_; \
	} \
	_Pragma("GCC diagnostic pop")

// The preprocessor has no loops. Each scan takes one more member, and there are over 300 scans.
#define OZ_EACH_(member, next, ...) \
	::oz::detail::member_of<decltype(oz_type_::member)>(#member, offsetof(oz_type_, member)), \
	OZ_PICK_(OZ_IS_##next, OZ_GO_ON_, ~) OZ_NOTHING_()()(next, __VA_ARGS__, ~)
#define OZ_IS_oz_end_		~, OZ_STOP_
#define OZ_PICK_(...)		OZ_SECOND_(__VA_ARGS__)
#define OZ_SECOND_(a, b, ...)	b
#define OZ_GO_ON_()		OZ_EACH_
#define OZ_STOP_()		OZ_NOTHING_
#define OZ_NOTHING_(...)
#define OZ_EXPAND_(...)		OZ_EXPAND3_(OZ_EXPAND3_(OZ_EXPAND3_(OZ_EXPAND3_(__VA_ARGS__))))
#define OZ_EXPAND3_(...)	OZ_EXPAND2_(OZ_EXPAND2_(OZ_EXPAND2_(OZ_EXPAND2_(__VA_ARGS__))))
#define OZ_EXPAND2_(...)	OZ_EXPAND1_(OZ_EXPAND1_(OZ_EXPAND1_(OZ_EXPAND1_(__VA_ARGS__))))
#define OZ_EXPAND1_(...)	OZ_EXPAND0_(OZ_EXPAND0_(OZ_EXPAND0_(OZ_EXPAND0_(__VA_ARGS__))))
#define OZ_EXPAND0_(...)	__VA_ARGS__

#pragma pack(push, 16)

namespace oz::detail
{

// Through this, a description is found in the namespace of its struct, and is not inherited.
template <class T> struct tag {};

template <class T, class = void> inline constexpr bool is_described = false;
template <class T> inline constexpr bool is_described<T, std::void_t<decltype(oz_description_(tag<T>()))>> = true;

// A type is registered together with all that its pointers lead to, since following one checks nothing.
struct registration {
	oz_zone *zone;
	std::vector<oz_type (*)(registration &)> reached;
};

template <class T> oz_type register_type(registration &work);

// What a type is to the library. A kind that holds a struct depends on the zone, and is 0 after a failure.
struct kind_info {
	uint32_t (*in)(registration &work);
	uint32_t align;
};

template <uint32_t kind> uint32_t fixed_kind(registration &) { return kind; }

// This is instantiated at the end of the file, and so sees a T that is described after its pointer.
template <class T, uint32_t kind> uint32_t pointer_kind([[maybe_unused]] registration &work)
{
	if constexpr (is_described<T>) {
		if (std::find(work.reached.begin(), work.reached.end(), &register_type<T>) == work.reached.end())
			work.reached.push_back(register_type<T>);
	}
	return kind;
}

template <class T> uint32_t struct_kind(registration &work)
{
	oz_type type = register_type<T>(work);

	return type ? OZ_STRUCT_OF(type) : 0;
}

template <class T> constexpr kind_info kind_of(tag<T>);
template <class T> constexpr kind_info kind_of(tag<ptr<T>>) { return { pointer_kind<std::remove_cv_t<T>, OZ_HANDLE>, 4 }; }
template <class T> constexpr kind_info kind_of(tag<ref<T>>) { return { pointer_kind<std::remove_cv_t<T>, OZ_REF>, 8 }; }
constexpr kind_info kind_of(tag<string>) { return { fixed_kind<OZ_TEXT>, 8 }; }
constexpr kind_info kind_of(tag<oz_vec3>) { return { fixed_kind<OZ_VEC3>, 4 }; }
constexpr kind_info kind_of(tag<oz_mutex>) { return { fixed_kind<OZ_U32>, 4 }; }
constexpr kind_info kind_of(tag<oz_event>) { return { fixed_kind<OZ_U32>, 4 }; }

template <class T> inline constexpr bool is_collection = false;
template <class T> inline constexpr bool is_collection<vector<T>> = true;
template <class Key, class Value> inline constexpr bool is_collection<map<Key, Value>> = true;

template <class T, uint32_t base> uint32_t collection_kind(registration &work)
{
	uint32_t element = kind_of(tag<T>()).in(work);

	return element ? base | OZ_ELEMENT_(element) : 0;
}

template <class T, uint32_t base> constexpr kind_info collection_of()
{
	static_assert(!is_collection<T> && !std::is_array_v<T>,
		      "objzone: a vector, a map or an array cannot be an element: put it in a struct");
	// This is what refuses a T that cannot be shared.
	return { collection_kind<T, base>, std::max(kind_of(tag<T>()).align, 8U) };
}

template <class T> constexpr uint32_t integer_kind()
{
	// In 64 bits it is the same type as int64_t, so only a 32-bit build can tell.
	static_assert(sizeof(T) == 8 || !(std::is_same_v<T, long> || std::is_same_v<T, unsigned long>),
		      "objzone: long has another size in the other width: use int32_t or oz_i64");
	static_assert(sizeof(T) <= 8, "objzone: no integer of over 64 bits can be shared");
	// A plain char is signed on x86 and not on Arm, and has to have one kind.
	return OZ_I8 + 2U * static_cast<uint32_t>(__builtin_ctz(sizeof(T))) + (std::is_unsigned_v<T> && !std::is_same_v<T, char>);
}

template <class T> constexpr uint32_t key_kind()
{
	if constexpr (std::is_enum_v<T>) {
		return key_kind<std::underlying_type_t<T>>();
	} else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
		return integer_kind<T>();
	} else {
		static_assert(std::is_same_v<T, string>, "objzone: a key has to be an oz::string, an integer or an enum");
		return OZ_TEXT;
	}
}

template <class T> constexpr kind_info kind_of(tag<vector<T>>) { return collection_of<T, OZ_LIST>(); }

template <class Key, class Value> constexpr kind_info kind_of(tag<map<Key, Value>>)
{
	return collection_of<Value, OZ_MAP_OF(key_kind<Key>(), 0U)>();
}

template <class T> constexpr kind_info kind_of(tag<T>)
{
	if constexpr (std::is_same_v<T, bool>) {
		return { fixed_kind<OZ_BOOL>, 1 };
	} else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
		return { fixed_kind<key_kind<T>()>, sizeof(T) };
	} else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
		return { fixed_kind<sizeof(T) == 4 ? OZ_FLOAT : OZ_DOUBLE>, sizeof(T) };
	} else if constexpr (is_described<T>) {
		return { struct_kind<T>, oz_description_(tag<T>()).align };
	} else {
		constexpr bool is_address = std::is_pointer_v<T> || std::is_reference_v<T> || std::is_member_pointer_v<T>;

		static_assert(!is_address, "objzone: a raw pointer means nothing to another process: use oz::ptr or oz::ref");
		static_assert(is_address, "objzone: this member cannot be shared: use a number, oz::string, oz::vector, "
					  "oz::map, or a struct that has an earlier OZ_DESCRIBE()");
		return { nullptr, alignof(T) };
	}
}

struct member {
	const char *name;
	kind_info kind;
	uint32_t offset;
	uint32_t size;
	uint32_t count;
};

template <class Declared> constexpr member member_of(const char *name, size_t offset)
{
	using T = std::remove_cv_t<Declared>;
	using Element = std::remove_cv_t<std::remove_extent_t<T>>;
	const auto at = static_cast<uint32_t>(offset);

	if constexpr (std::is_same_v<Element, oz_cond> || std::is_same_v<Element, oz_txlock>)
		return { name, { fixed_kind<OZ_U32>, 4 }, at, 4, sizeof(T) / 4 };
	else if constexpr (std::is_array_v<T> && std::is_same_v<Element, char>)
		return { name, { fixed_kind<OZ_STRING>, 1 }, at, sizeof(T), 0 };
	else if constexpr (std::rank_v<T> == 2 && std::is_same_v<std::remove_all_extents_t<T>, char>)
		return { name, { fixed_kind<OZ_STRING>, 1 }, at, sizeof(Element), std::extent_v<T> };
	else
		return { name, kind_of(tag<Element>()), at, sizeof(Element), std::extent_v<T> };
}

template <class BaseType, size_t count> struct description {
	using base = BaseType;
	const char *name;
	std::array<member, count> members;
	uint32_t align;
	bool is_aligned;
	bool is_whole;
};

template <class T, class Base, size_t count>
constexpr description<Base, count> describe(const char *name, const member (&members)[count])
{
	static_assert(!std::is_polymorphic_v<T>, "objzone: a virtual function puts a pointer in the object, which means nothing to another process");
	static_assert(std::is_polymorphic_v<T> || std::is_trivially_destructible_v<T>,
		      "objzone: no destructor would run, since any process can free the object");
	static_assert(alignof(T) <= 16, "objzone: objects are aligned to 16 bytes, and this struct needs more");
	description<Base, count> result{ name, {}, 1, true, true };
	uint32_t inherited = 0, end = 0;

	if constexpr (!std::is_void_v<Base>) {
		static_assert(std::is_base_of_v<Base, T> && is_described<Base>, "objzone: the base has to have an earlier OZ_DESCRIBE()");
		result.align = oz_description_(tag<Base>()).align;
		end = inherited = sizeof(Base);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t below = inherited;

		// What lies between it and the member below has to be padding, or there is another member.
		for (const member &other : members) {
			uint32_t its_end = other.offset + other.size * std::max(other.count, 1U);

			below = other.offset < members[i].offset ? std::max(below, its_end) : below;
			end = std::max(end, its_end);
		}
		result.members[i] = members[i];
		result.align = std::max(result.align, members[i].kind.align);
		result.is_aligned &= members[i].offset % members[i].kind.align == 0;
		result.is_whole &= members[i].offset < below + members[i].kind.align;
	}
	result.is_aligned &= sizeof(T) % result.align == 0;
	result.is_whole &= sizeof(T) < end + std::max<size_t>(result.align, alignof(T));
	return result;
}

// Returns 0 after a failure, which it leaves to its caller.
template <class T> oz_type register_type(registration &work)
{
	static_assert(is_described<T>, "objzone: this type needs an OZ_DESCRIBE() in its own namespace");
	static constexpr auto described = oz_description_(tag<T>());
	using Base = typename decltype(described)::base;
	std::array<oz_field, described.members.size()> fields{};
	oz_type parent = 0;

	if constexpr (!std::is_void_v<Base>) {
		parent = register_type<Base>(work);
		if (!parent)
			return 0;
	}
	for (size_t i = 0; i < fields.size(); i++) {
		const member &its = described.members[i];

		fields[i] = { its.name, its.kind.in(work), its.offset, its.size, its.count, { 0, 0 } };
		if (!fields[i].kind)
			return 0;
	}
	return oz_type_register(work.zone, described.name, sizeof(T), parent, fields.data(), fields.size());
}

// Plug-ins that each link the static library number their zones alike, so they must not share this cache.
#pragma GCC visibility push(hidden)

// The same for a whole registration. @identity, unless it is 0, stands for the zone and has no low 16 bits.
template <class T> oz_type type_in(oz_zone *zone, uint64_t identity)
{
	// The zone that was last asked, and in the low 16 bits, its answer.
	static std::atomic<uint64_t> latest;
	uint64_t known = latest;

	if (identity && known >> 16 == identity >> 16)
		return static_cast<uint16_t>(known);
	registration work{ zone, {} };
	oz_type type = register_type<T>(work);

	// A read-only zone that lacks a type has no object of it either.
	for (size_t i = 0; type && i < work.reached.size(); i++)
		type = work.reached[i](work) || oz_errno == EROFS ? type : 0;
	if (type)
		latest = identity | type;
	return type;
}

#pragma GCC visibility pop

} // namespace oz::detail

#pragma pack(pop)

#endif // OBJZONE_CXX_DESCRIBE_HPP
