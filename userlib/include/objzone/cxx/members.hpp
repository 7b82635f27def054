// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: what the compiler can tell of a struct's members, also of those that are not listed.
#ifndef OBJZONE_CXX_MEMBERS_HPP
#define OBJZONE_CXX_MEMBERS_HPP

#include <objzone/cxx/kinds.hpp>

#pragma pack(push, 16)
#pragma GCC visibility push(hidden)

namespace oz::detail
{

// One that has no name stands for OZ_NO_OTHER_MEMBERS. A bit-field's place is found by setting it.
template <class T> struct member {
	const char *name = nullptr;
	kind_info kind;
	uint32_t offset = 0;
	void (*set_bits)(T *) = nullptr;
	const char *tag = nullptr;
	std::string (*tag_values)() = nullptr;
};

template <auto... all> struct values {
	static std::string text()
	{
		std::string result;

		((result += (result.empty() ? "" : "|") + number_text(all)), ...);
		return result;
	}
};

// It is only ever asked whether it could be called.
template <class T> void address_of(T *);

template <class T> T all_ones()
{
	volatile int64_t ones = -1;

	return static_cast<T>(ones);
}

template <class T, class Values, class Type, class Offset, class Set>
constexpr member<T> member_of(const char *name, const char *tag_name, Type, [[maybe_unused]] Offset offset, [[maybe_unused]] Set set)
{
	member<T> result{ name, refused(fault::missing), 0, nullptr, tag_name, tag_name ? Values::text : nullptr };

	if constexpr (std::is_invocable_v<Type, T *>) {
		using Declared = typename std::invoke_result_t<Type, T *>::type;

		result.kind = kind_of<Declared>;
		if constexpr (kind_of<Declared>.why_not != fault::none)
			return result;
		else if constexpr (std::is_invocable_v<Offset, T *>)
			result.offset = static_cast<uint32_t>(offset(static_cast<T *>(nullptr)));
		else
			result.set_bits = set;
		if (tag_name && (result.kind.has_containers || result.kind.has_locks))
			result.kind.why_not = fault::not_flat;
		if (result.offset % result.kind.align)
			result.kind.why_not = fault::misaligned;
	}
	return result;
}

// It converts only to what @Test accepts. Any other conversion is deleted, so braces are never elided.
template <template <class> class Test> struct only {
	template <class U, std::enable_if_t<Test<U>::value, int> = 0> operator U() const;
	template <class U, std::enable_if_t<!Test<U>::value, long> = 0> operator U() const = delete;
};

// What an aggregate consists of: its bases, and then its members, where an anonymous union is one.
template <class T, class Base> struct parts {
	template <class U> using is_base = std::bool_constant<std::is_base_of_v<U, T> && !std::is_same_v<U, T>>;
	template <class U> using is_known_base = std::bool_constant<is_base<U>::value && (std::is_empty_v<U> || std::is_same_v<U, Base>)>;

	template <class U> struct is_odd {
		static constexpr bool value = std::is_union_v<U> || kind_of<U>.why_not == fault::unknown;
	};

	template <size_t size> struct union_over {
		// NOLINTNEXTLINE(bugprone-sizeof-expression): the search starts from 0
		template <class U> using test = std::bool_constant<std::is_union_v<U> && (sizeof(U) > size)>;
	};

	// The most braces that it takes, which are known to be from @low to @high.
	template <size_t low, size_t high> static constexpr size_t count_between()
	{
		if constexpr (low == high)
			return low;
		else if constexpr (takes_braces<T, (low + high + 1) / 2>)
			return count_between<(low + high + 1) / 2, high>();
		else
			return count_between<low, (low + high + 1) / 2 - 1>();
	}

	template <size_t index, size_t low, size_t high> static constexpr size_t union_size_between()
	{
		if constexpr (low == high)
			return low;
		else if constexpr (takes_braces<T, index, only<union_over<(low + high) / 2>::template test>>)
			return union_size_between<index, (low + high) / 2 + 1, high>();
		else
			return union_size_between<index, low, (low + high) / 2>();
	}

	// What one is, or else the size of the union that it is.
	static constexpr size_t member = 0, known_base = SIZE_MAX, unknown = SIZE_MAX - 1;

	template <size_t index> static constexpr size_t classify()
	{
		if constexpr (takes_braces<T, index, only<is_base>>)
			return takes_braces<T, index, only<is_known_base>> ? known_base : unknown;
		else if constexpr (!takes_braces<T, index, only<is_odd>>)
			return member;
		else
			return union_size_between<index, 0, sizeof(T)>() ? union_size_between<index, 0, sizeof(T)>() : unknown;
	}

	template <size_t... index> static constexpr std::array<size_t, sizeof...(index)> classify(std::index_sequence<index...>)
	{
		return { classify<index>()... };
	}

	static constexpr size_t count()
	{
		if constexpr (std::is_aggregate_v<T> && !std::is_union_v<T>) {
			if constexpr (takes_braces<T, 0> && !takes_braces<T, most_braces - 1>)
				return count_between<0, most_braces - 1>();
		}
		return 0;
	}

	// It is empty if the compiler cannot tell.
	static constexpr auto all = classify(std::make_index_sequence<count()>());
};

} // namespace oz::detail

#pragma GCC visibility pop
#pragma pack(pop)

#endif // OBJZONE_CXX_MEMBERS_HPP
