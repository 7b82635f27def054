// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: what each C++ type is to the library, or why it cannot be shared.
#ifndef OBJZONE_CXX_KINDS_HPP
#define OBJZONE_CXX_KINDS_HPP

#include <bitset>
#include <optional>

#include <objzone/cxx/enums.hpp>
#include <objzone/cxx/map.hpp>
#include <objzone/cxx/pointers.hpp>
#include <objzone/cxx/vector.hpp>
#include <objzone/sync.h>

struct oz_proxy;

#pragma pack(push, 16)

// Two plug-ins may each have a struct of one name, and must not share what is said of it.
#pragma GCC visibility push(hidden)

namespace oz::detail
{

template <class T, class = void> inline constexpr bool is_described = false;
template <class T> inline constexpr bool is_described<T, std::void_t<decltype(oz_description_(tag<T>()))>> = true;

// A type is registered together with all that its pointers lead to, since following one checks nothing.
struct registration {
	oz_zone *zone;
	std::vector<oz_type (*)(registration &)> reached;
	bool has_failed = false;
};

template <class T> oz_type register_type(registration &work);

enum class fault { none, missing, raw_pointer, vague_size, misaligned, bad_key, not_flat, unknown };

// The size and the alignment are those of a 64-bit build, which a 32-bit one has to match.
struct kind_info {
	std::string (*text)(registration &work) = nullptr;
	uint32_t size = 0;
	uint32_t align = 1;
	fault why_not = fault::none;
	bool has_containers = false;
	bool has_locks = false;
	bool can_be_key = false;
	bool has_pointers = false;
};

constexpr kind_info refused(fault why) { return { nullptr, 0, 1, why }; }
constexpr uint32_t round_up(uint32_t size, uint32_t align) { return (size + align - 1) / align * align; }

// @outer, with what follows for it from having @inner in it.
constexpr kind_info holding(kind_info outer, const kind_info &inner)
{
	outer.why_not = outer.why_not == fault::none ? inner.why_not : outer.why_not;
	outer.has_containers |= inner.has_containers;
	outer.has_locks |= inner.has_locks;
	outer.has_pointers |= inner.has_pointers;
	outer.can_be_key &= inner.can_be_key;
	return outer;
}

template <class T> struct kind;
template <class T> inline constexpr kind_info kind_of = kind<std::remove_cv_t<T>>::info;

// That of a T which lies beside others like it, and so has to have the same size in both widths.
template <class T> constexpr kind_info element_kind()
{
	// NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
	return kind_of<T>.why_not == fault::none && kind_of<T>.size != sizeof(T) ? refused(fault::misaligned) : kind_of<T>;
}

// A plain char is signed on x86 and not on Arm, and has to have one kind.
template <class T> std::string number_word()
{
	if constexpr (std::is_enum_v<T>)
		return std::is_same_v<std::underlying_type_t<T>, bool> ? "u8" : number_word<std::underlying_type_t<T>>();
	else if constexpr (std::is_same_v<T, bool>)
		return "bool";
	else if constexpr (std::is_floating_point_v<T>)
		return sizeof(T) == sizeof(float) ? "float" : "double";
	else
		return (std::is_unsigned_v<T> && !std::is_same_v<T, char> ? "u" : "i") + std::to_string(8 * sizeof(T));
}

template <class T> struct kind {
	static std::string text([[maybe_unused]] registration &work)
	{
		std::string name;

		if constexpr (std::is_enum_v<T>) {
			return enum_kind<T>(number_word<T>());
		} else if constexpr (std::is_arithmetic_v<T>) {
			return number_word<T>();
		} else if constexpr (is_described<T>) {
			work.has_failed = work.has_failed || !register_type<T>(work);
			add_quoted(name, oz_description_(tag<T>()).name);
			return name;
		} else {
			return "oz::opaque[" + std::to_string(sizeof(T)) + "]";
		}
	}

	static constexpr kind_info describe()
	{
		constexpr bool is_long = std::is_same_v<T, long> || std::is_same_v<T, unsigned long>;

		if constexpr (std::is_reference_v<T> || std::is_member_pointer_v<T>) {
			return refused(fault::raw_pointer);
		} else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
			// In 64 bits a long is the same type as int64_t, so only a 32-bit build can tell.
			if ((is_long && sizeof(T) != 8) || sizeof(T) > 8 || std::is_same_v<T, long double>)
				return refused(is_long ? fault::vague_size : fault::unknown);
			return { text, sizeof(T), sizeof(T), fault::none, false, false, !std::is_floating_point_v<T> };
		} else if constexpr (is_described<T>) {
			kind_info its = oz_description_(tag<T>()).kind;

			its.text = text;
			return its;
		} else if constexpr (std::is_union_v<T>) {
			return std::is_trivially_copyable_v<T> ? kind_info{ text, sizeof(T), alignof(T) } : refused(fault::unknown);
		} else {
			return refused(fault::unknown);
		}
	}

	static constexpr kind_info info = describe();
};

#define OZ_KIND_(Type, word, size, align, has_containers, has_locks) \
	template <> struct kind<Type> { \
		static std::string text(registration &) { return word; } \
		static constexpr kind_info info{ text, size, align, fault::none, has_containers, has_locks }; \
	};
OZ_KIND_(string, "text", 8, 8, true, false)
OZ_KIND_(oz_vec3, "vec3", 12, 4, false, false)
OZ_KIND_(oz_mutex, "oz::mutex", 4, 4, false, true)
OZ_KIND_(oz_event, "oz::event", 4, 4, false, true)
OZ_KIND_(oz_cond, "oz::condition", 8, 4, false, true)
OZ_KIND_(oz_txlock, "oz::txlock", 16, 4, false, true)
OZ_KIND_(oz_proxy, "oz::proxy", 16, 16, false, true)
#undef OZ_KIND_

template <class T, size_t length> struct kind<T[length]> {
	static std::string text(registration &work)
	{
		if constexpr (std::is_same_v<std::remove_cv_t<T>, char>)
			return "string[" + std::to_string(length) + "]";
		else
			return "oz::array<" + kind_of<T>.text(work) + "," + std::to_string(length) + ">";
	}

	static constexpr kind_info info = holding({ text, kind_of<T>.size * static_cast<uint32_t>(length), kind_of<T>.align,
						    fault::none, false, false, !std::is_same_v<T, char> }, element_kind<T>());
};

template <class T, size_t length> struct kind<std::array<T, length>> : kind<T[length]> {};
template <class T> struct kind<std::atomic<T>> : kind<T> {};

// Its words are longs, so its bytes are all that both widths agree on.
template <size_t bits> struct kind<std::bitset<bits>> {
	static constexpr uint32_t size = round_up(bits, 64) / 8;
	static std::string text(registration &) { return "u8[" + std::to_string(size) + "]"; }
	static constexpr kind_info info = sizeof(std::bitset<bits>) == size ? kind_info{ text, size, 8 } : refused(fault::misaligned);
};

template <class T> struct kind<std::optional<T>> {
	static constexpr kind_info inner = element_kind<T>();
	static std::string text(registration &work) { return "oz::optional<" + inner.text(work) + ">"; }
	static constexpr kind_info info = holding({ text, round_up(inner.size + 1, inner.align), inner.align,
						    inner.has_containers || inner.has_locks ? fault::not_flat : fault::none }, inner);
};

template <class First, class Second> struct kind<std::pair<First, Second>> {
	static constexpr kind_info first = element_kind<First>(), second = element_kind<Second>();
	static constexpr uint32_t align = std::max(first.align, second.align), offset = round_up(first.size, second.align);
	static constexpr bool is_aligned = offset == round_up(first.size, alignof(Second));

	static std::string text(registration &work)
	{
		std::string one = first.text(work);

		return "oz::pair<" + one + "," + second.text(work) + ">";
	}

	static constexpr kind_info info = holding(holding({ text, round_up(offset + second.size, align), align,
							    is_aligned ? fault::none : fault::misaligned, false, false,
							    offset == first.size && (offset + second.size) % align == 0 }, first), second);
};

template <class T> struct kind<vector<T>> {
	static std::string text(registration &work) { return "list<" + kind_of<T>.text(work) + ">"; }
	static constexpr kind_info info = holding({ text, 8, 8, fault::none, true }, element_kind<T>());
};

template <class T> inline constexpr bool is_pair = false;
template <class First, class Second> inline constexpr bool is_pair<std::pair<First, Second>> = true;

template <class Key, class Value> struct kind<map<Key, Value>> {
	static constexpr bool has_good_key = std::is_same_v<Key, string> ||
		(kind_of<Key>.can_be_key && sizeof(Key) <= OZ_KEY_MAX && !std::is_same_v<Key, bool> &&
		 (!std::is_class_v<Key> || is_described<Key> || is_pair<Key>));

	static std::string text(registration &work)
	{
		std::string key = kind_of<Key>.text(work);

		return "map<" + key + "," + kind_of<Value>.text(work) + ">";
	}

	static constexpr kind_info info = holding({ text, 8, 8, has_good_key ? fault::none : fault::bad_key, true }, element_kind<Value>());
};

template <class T> inline constexpr const char *container_word = nullptr;
template <> inline constexpr const char *container_word<string> = "text";
template <class T> inline constexpr const char *container_word<vector<T>> = "list";
template <class Key, class Value> inline constexpr const char *container_word<map<Key, Value>> = "map";

template <class T> inline constexpr bool is_collection = container_word<T> && !std::is_same_v<T, string>;

// This is instantiated at the end of the file, and so sees a T that is described after its pointer.
template <class Target> std::string link_kind(const char *word)
{
	using T = std::remove_cv_t<Target>;
	std::string target;

	if constexpr (is_described<T>)
		add_quoted(target, oz_description_(tag<T>()).name);
	else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>)
		target = number_word<T>();
	else if constexpr (std::is_same_v<T, oz_vec3>)
		target = "vec3";
	else if constexpr (container_word<T> != nullptr)
		target = container_word<T>;
	return target.empty() ? word : word + ("<" + target + ">");
}

template <class Target> bool can_be(oz_zone *zone, oz_handle object)
{
	using T = std::remove_cv_t<Target>;

	if constexpr (is_described<T>) {
		const oz_type_info *type = oz_type_get(zone, static_cast<oz_type>(oz_type_of(zone, object)));

		while (type && std::strcmp(type->name, oz_description_(tag<T>()).name) != 0) {
			oz_type first = type->field_count && !type->fields->offset ? OZ_KIND_TYPE(type->fields->kind) : 0;

			type = oz_type_get(zone, type->element ? type->element : type->parent ? type->parent : first);
		}
		return type;
	} else {
		return oz_size_of(zone, object) >= 0;
	}
}

template <class Target, uint32_t size, bool is_native = false> struct link_to_kind {
	using T = std::remove_cv_t<Target>;

	static std::string text([[maybe_unused]] registration &work)
	{
		if constexpr (is_described<T>) {
			if (std::find(work.reached.begin(), work.reached.end(), &register_type<T>) == work.reached.end())
				work.reached.push_back(register_type<T>);
		}
		return link_kind<T>(is_native ? "oz::native" : size == sizeof(oz_handle) ? "handle" : "ref");
	}

	static constexpr kind_info info{ text, size, size, std::is_function_v<T> ? fault::raw_pointer : fault::none, false, false, false, is_native };
};

template <class T> struct kind<T *> : link_to_kind<T, sizeof(void *), true> {};
template <class T> struct kind<ptr<T>> : link_to_kind<T, 4> {};
template <class T> struct kind<handle<T>> : link_to_kind<T, 4> {};
template <class T> struct kind<ref<T>> : link_to_kind<T, 8> {};

} // namespace oz::detail

#pragma GCC visibility pop
#pragma pack(pop)

#endif // OBJZONE_CXX_KINDS_HPP
