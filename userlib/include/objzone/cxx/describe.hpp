// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: checking a struct's description, and registering it. macros.hpp has OZ_DESCRIBE().
#ifndef OBJZONE_CXX_DESCRIBE_HPP
#define OBJZONE_CXX_DESCRIBE_HPP

#include <objzone/cxx/members.hpp>

#pragma pack(push, 16)
#pragma GCC visibility push(hidden)

namespace oz::detail
{

template <class T, class BaseType, size_t count> struct description {
	using base = BaseType;
	const char *name;
	std::array<member<T>, count> members;
	kind_info kind;
	bool has_odd_size;
	bool lacks_a_member;
};

// Whether some gap is too large to be padding, or is in a struct that the compiler knows to have none.
template <class T, size_t count> constexpr bool has_suspect_gap(const member<T> (&members)[count], uint32_t inherited, uint32_t align)
{
	constexpr bool has_padding = !std::has_unique_object_representations_v<T>;
	uint32_t end = inherited;

	for (const member<T> &one : members) {
		uint32_t below = inherited;

		if (!one.name || one.set_bits || one.tag)
			return false;
		for (const member<T> &other : members)
			below = other.offset < one.offset ? std::max(below, other.offset + other.kind.size) : below;
		end = std::max(end, one.offset + one.kind.size);
		if (one.offset >= below + (has_padding ? one.kind.align : 1))
			return true;
	}
	return sizeof(T) >= end + (has_padding ? std::max<size_t>(align, alignof(T)) : 1);
}

template <class T, class Base, size_t count> constexpr bool lacks_a_member(const member<T> (&members)[count], uint32_t align)
{
	using its = parts<T, Base>;
	bool has_unknown = its::all.empty(), has_union = std::is_union_v<T>;
	size_t needed = 0, listed = 0;

	for (size_t part : its::all) {
		needed += part != its::known_base && part != its::unknown;
		has_unknown |= part == its::unknown;
		has_union |= part != its::member && part < its::unknown;
	}
	for (const member<T> &one : members)
		listed += one.name != nullptr;
	if (listed < needed)
		return true;
	if constexpr (std::is_void_v<Base>)
		return has_unknown && !has_union && has_suspect_gap(members, 0, align);
	else
		return has_unknown && !has_union && has_suspect_gap(members, sizeof(Base), align);
}

template <class T, class Base, size_t count>
constexpr description<T, Base, count> describe(const char *name, const member<T> (&members)[count])
{
	static_assert(!std::is_polymorphic_v<T>, "objzone: a virtual function puts a pointer in the object, which means nothing to another process");
	description<T, Base, count> result{ name, {}, { nullptr, sizeof(T), 1, fault::none, false, false, true }, false, false };
	uint32_t sum = 0;

	if constexpr (!std::is_void_v<Base>) {
		static_assert(std::is_base_of_v<Base, T> && is_described<Base>, "objzone: the base has to have an earlier OZ_DESCRIBE()");
		result.kind = holding(result.kind, kind_of<Base>);
		result.kind.align = kind_of<Base>.align;
		sum = sizeof(Base);
	}
	for (size_t i = 0; i < count; i++) {
		const member<T> &one = result.members[i] = members[i];

		if (!one.name)
			continue;
		result.kind = holding(result.kind, one.kind);
		result.kind.can_be_key &= !one.set_bits;
		result.kind.align = std::max(result.kind.align, one.set_bits ? 1 : one.kind.align);
		sum += one.kind.size;
		// An optional or a pair can be shorter in 32 bits, and then needs padding after it.
		result.has_odd_size |= !one.set_bits && one.offset + one.kind.size > sizeof(T);
		for (const member<T> &other : members)
			result.has_odd_size |= !one.set_bits && !one.tag && !other.tag && other.offset > one.offset &&
					       other.offset < one.offset + one.kind.size && one.kind.align == 8 && other.offset % 8;
	}
	result.kind.can_be_key &= sum == sizeof(T);
	// A member that is refused has had its own error, and one is enough.
	if (result.kind.why_not != fault::none || std::is_polymorphic_v<T>)
		return { name, result.members, { nullptr, sizeof(T), 1, fault::none, true }, false, false };
	result.has_odd_size |= sizeof(T) % result.kind.align != 0;
	result.lacks_a_member = !result.has_odd_size && lacks_a_member<T, Base>(members, result.kind.align);
	return result;
}

// A member as the library is to hear of it. It lies from bit @start to bit @end.
struct listed_field {
	const char *name;
	std::string kind;
	std::string suffix;
	uint64_t start;
	uint64_t end;
	bool is_case;
	bool is_opaque;
};

template <class T> listed_field list_field(const member<T> &its, registration &work)
{
	listed_field field{ its.name, its.kind.text(work), "", 8ULL * its.offset, 8ULL * (its.offset + its.kind.size), its.tag != nullptr, false };

	if (its.set_bits) {
		struct alignas(T) room { unsigned char bytes[sizeof(T)]; };
		std::vector<room> object(1);

		its.set_bits(reinterpret_cast<T *>(object.data()));
		auto is_set = [&](uint64_t bit) { return bit < 8ULL * sizeof(T) && object[0].bytes[bit / 8] >> bit % 8 & 1; };

		for (field.start = 0; !is_set(field.start);)
			field.start++;
		for (field.end = field.start; is_set(field.end);)
			field.end++;
		field.suffix = ":" + std::to_string(field.end - field.start) + "@" + std::to_string(field.start % 8);
	}
	if (its.tag) {
		field.suffix += " when ";
		add_quoted(field.suffix, its.tag);
		field.suffix += "=" + its.tag_values();
	}
	return field;
}

// The bytes of a struct that may have something in them, though no field says so.
using extents = std::vector<std::pair<uint64_t, uint64_t>>;

// Match @fields, which are in order, to the parts of an aggregate. Returns whether that accounts for all.
template <class Parts> bool match_parts(std::vector<listed_field> &fields, extents &unions)
{
	size_t next = 0;

	for (size_t part : Parts::all) {
		if (part == Parts::known_base)
			continue;
		if (part == Parts::unknown || next == fields.size())
			return false;
		const listed_field &first = fields[next++];
		bool is_inner = std::strpbrk(first.name, ".[");

		if (part == Parts::member) {
			if (is_inner || (next < fields.size() && fields[next].start < first.end))
				return false;
			continue;
		}
		// A member within one of the union's own need not begin where the union does.
		unions.emplace_back(is_inner ? (next > 1 ? fields[next - 2].end / 8 : 0) : first.start / 8, first.start / 8 + part);
		for (next--; next < fields.size() && fields[next].start < first.start + 8 * part; next++)
			fields[next].is_opaque = !fields[next].is_case;
	}
	return !Parts::all.empty() && next == fields.size();
}

// Of members that overlap with no tag, the first, which is the largest, stands for all.
inline void merge_overlaps(std::vector<listed_field> &fields)
{
	for (size_t i = 1; i < fields.size();) {
		if (fields[i].is_case || fields[i - 1].is_case || fields[i].start >= fields[i - 1].end) {
			i++;
			continue;
		}
		fields[i - 1].is_opaque = true;
		fields.erase(fields.begin() + static_cast<std::ptrdiff_t>(i));
	}
}

// What is not padding in a class whose members cannot be counted, as far as the compiler will say.
template <class T> extents possible_members()
{
	extents found{ { 0, sizeof(T) } };

#if defined(__has_builtin) && !defined(__clang__)
#if __has_builtin(__builtin_clear_padding)
	if constexpr (std::is_trivially_copyable_v<T> && sizeof(T) <= 4096 && !std::is_union_v<T>) {
		alignas(T) unsigned char bytes[sizeof(T)];

		__builtin_clear_padding(static_cast<T *>(std::memset(bytes, 0xff, sizeof(T))));
		found.clear();
		for (size_t i = 0; i < sizeof(T); i++) {
			if (bytes[i])
				found.emplace_back(i, i + 1);
		}
	}
#endif
#endif
	return found;
}

inline oz_field field_at(const char *name, uint64_t offset, uint64_t size, const char *text)
{
	oz_field field{};

	field.name = name;
	field.offset = static_cast<uint32_t>(offset);
	field.size = static_cast<uint32_t>(size);
	field.text = text;
	return field;
}

// A gap is padding if it lies outside all of the @others.
inline oz_type define(oz_zone *zone, oz_type_spec spec, std::vector<listed_field> &listed, extents others)
{
	std::vector<oz_field> fields;
	uint64_t done = 0;

	merge_overlaps(listed);
	for (listed_field &its : listed) {
		its.kind = (its.is_opaque ? "oz::opaque<" + its.kind + ">" : its.kind) + its.suffix;
		fields.push_back(field_at(its.name, its.start / 8, 0, its.kind.c_str()));
	}
	others.emplace_back(spec.size, spec.size);
	for (auto [start, end] : others) {
		if (start > done)
			fields.push_back(field_at("padding", done, start - done, "oz::padding"));
		done = std::max(done, end);
	}
	spec.fields = fields.data();
	spec.count = fields.size();
	return oz_type_define(zone, &spec);
}

// The object has the defaults of the types inside it, which T's own constructor gives it again.
template <class T> int initialize(oz_zone *zone, void *object, void *)
{
	auto type = static_cast<oz_type>(oz_type_of(zone, oz_handle_of(zone, object)));

	return oz_assign(zone, OZ_STRUCT_OF(type), object, nullptr) || !construct<T>(object) ? -1 : 0;
}

// A zone may outlast the plug-in that has this code, so what the zone points to is never freed.
template <class T> const oz_initializer *initializer_of()
{
	if constexpr (std::is_trivially_default_constructible_v<T> || !std::is_default_constructible_v<T>) {
		return nullptr;
	} else {
		static const struct keeper {
			oz_initializer *kept = new oz_initializer{ initialize<T>, nullptr };

			~keeper() { kept->init = nullptr; }
		} its;

		return its.kept;
	}
}

// Returns 0 after a failure, which it leaves to its caller.
template <class T> oz_type register_type(registration &work)
{
	static_assert(is_described<T>, "objzone: this type needs an OZ_DESCRIBE() in its own namespace, or the global one");
	static constexpr auto described = oz_description_(tag<T>());
	using Base = typename decltype(described)::base;
	std::vector<listed_field> fields;
	bool is_declared_whole = false;
	oz_type_spec spec{};
	extents others;

	// A container's own destructor does in a zone what destroying its object does anyway.
	static_assert(std::is_trivially_destructible_v<T> || described.kind.has_containers || std::is_polymorphic_v<T>,
		      "objzone: no destructor would run, since any process can free the object");
	if constexpr (!std::is_void_v<Base>) {
		spec.parent = register_type<Base>(work);
		work.has_failed |= !spec.parent;
	}
	for (const member<T> &its : described.members) {
		is_declared_whole |= !its.name;
		if (its.name && its.kind.text && !work.has_failed)
			fields.push_back(list_field(its, work));
	}
	if (work.has_failed)
		return 0;
	std::stable_sort(fields.begin(), fields.end(), [](const listed_field &a, const listed_field &b) {
		return a.start != b.start ? a.start < b.start : a.end > b.end;
	});
	if (!match_parts<parts<T, Base>>(fields, others) && !is_declared_whole)
		others = possible_members<T>();
	for (listed_field &its : fields)
		its.is_opaque |= std::is_union_v<T>;

	spec.name = described.name;
	spec.size = sizeof(T);
	spec.alignment = alignof(T);
	spec.initializer = initializer_of<T>();
	return define(work.zone, spec, fields, is_declared_whole ? extents() : others);
}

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
	for (size_t i = 0; type && i < work.reached.size(); i++) {
		type = work.reached[i](work) || oz_errno == EROFS ? type : 0;
		work.has_failed = false;
	}
	if (type)
		latest = identity | type;
	return type;
}

} // namespace oz::detail

#pragma GCC visibility pop
#pragma pack(pop)

#endif // OBJZONE_CXX_DESCRIBE_HPP
