// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: the names of an enum's values, as a kind's text.
#ifndef OBJZONE_CXX_ENUMS_HPP
#define OBJZONE_CXX_ENUMS_HPP

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <string_view>

#include <objzone/cxx/macros.hpp>

// As a base of the tag, this lets the global namespace describe a type that is another library's.
struct oz_global_ {};

#pragma pack(push, 16)
#pragma GCC visibility push(hidden)

namespace oz::detail
{

// Through this, a description is found in the namespace of its type, and is not inherited.
template <class T> struct tag : oz_global_ {
	using type = T;
};

// The range in which the names of an enum's values are looked for.
inline constexpr int least_enumerator = -128, most_enumerator = 1023;

inline void add_quoted(std::string &text, std::string_view name)
{
	text += '"';
	for (char letter : name)
		text += letter == '"' || letter == '\\' ? std::string{ '\\', letter } : std::string{ letter };
	text += '"';
}

template <class Enum> std::string number_text(Enum value)
{
	if constexpr (std::is_enum_v<Enum>)
		return number_text(static_cast<std::underlying_type_t<Enum>>(value));
	else if constexpr (std::is_same_v<Enum, char>)
		return std::to_string(static_cast<signed char>(value));
	else
		return std::to_string(+value);
}

template <class Enum> struct enumerator {
	const char *name;
	Enum value;
};

template <class Enum, size_t count> struct enum_description {
	const char *word;
	const char *name;
	std::array<enumerator<Enum>, count> enumerators;
};

template <class Enum, size_t count>
constexpr enum_description<Enum, count> describe_enum(const char *word, const char *name, const enumerator<Enum> (&all)[count])
{
	enum_description<Enum, count> result{ word, name, {} };

	for (size_t i = 0; i < count; i++)
		result.enumerators[i] = all[i];
	return result;
}

constexpr bool is_in_name(char letter)
{
	return letter == '_' || (letter & 0x80) || (letter >= '0' && letter <= '9') || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

// The identifier that ends just before @end, or an empty one if what ends there is a number.
constexpr std::string_view name_before(const char *end)
{
	const char *start = end;

	while (is_in_name(start[-1]))
		start--;
	return *start >= '0' && *start <= '9' ? std::string_view() : std::string_view(start, static_cast<size_t>(end - start));
}

// Give @take the name of each value in a spelling such as "... values = {(Job)-1, Job::Thief}]".
template <class Take> constexpr void split_spelling(const char *next, Take take)
{
	int depth = 0;

	while (*next++ != '=')
		;
	for (next += 2; depth >= 0; next++) {
		// A value may be spelt as a character, such as ',' or '\''.
		if (*next == '\'') {
			for (next += next[1] == '\\' ? 3 : 2; *next != '\'';)
				next++;
			continue;
		}
		depth += (*next == '<' || *next == '(' || *next == '{') - (*next == '>' || *next == ')' || *next == '}');
		if (depth < 0 || (!depth && *next == ','))
			take(name_before(next));
	}
}

// The names of some values in a row, each with a NUL after it. Only this much ends up in the program.
template <class Enum, int first, int... offsets> constexpr auto names_from(std::integer_sequence<int, offsets...>)
{
	constexpr const char *spelling = spelling_of_values<Enum, first + offsets...>;
	constexpr size_t size = [] {
		size_t sum = 0;

		split_spelling(spelling_of_values<Enum, first + offsets...>, [&](std::string_view name) { sum += name.size() + 1; });
		return sum;
	}();
	std::array<char, size> names{};
	size_t end = 0;

	split_spelling(spelling, [&](std::string_view name) {
		for (char letter : name)
			names[end++] = letter;
		end++;
	});
	return names;
}

// A compiler allows a constant only so many steps, so the range is searched in parts.
template <class Enum, int first, int last, class Take> void find_names_in(Take take)
{
	constexpr int count = last - first < 128 ? last - first + 1 : 128;
	static constexpr auto names = names_from<Enum, first>(std::make_integer_sequence<int, count>());
	int value = first;

	for (const char *name = names.data(); name < names.data() + names.size(); name += std::string_view(name).size() + 1, value++) {
		if (*name)
			take(name, value);
	}
	if constexpr (first + count <= last)
		find_names_in<Enum, first + count, last>(take);
}

// clang defines the enumerators of an enum class in a template only once a name is looked up in it. Any name will do.
template <class Enum> constexpr auto define_enumerators(int) -> decltype(void(Enum::oz_any_name_)) {}
template <class Enum> constexpr void define_enumerators(...) {}

// Give @take each name that the compiler tells us of, and its number.
template <class Enum, class Take> void find_names(Take take)
{
	using limits = std::numeric_limits<std::underlying_type_t<Enum>>;

	define_enumerators<Enum>(0);
	find_names_in<Enum, limits::is_signed ? least_enumerator : 0, limits::digits < 10 ? static_cast<int>(limits::max()) : most_enumerator>(take);
}

template <class Enum, class = void> inline constexpr bool has_listed_names = false;
template <class Enum> inline constexpr bool has_listed_names<Enum, std::void_t<decltype(oz_enumerators_(tag<Enum>()))>> = true;

// Its kind as text, given that of its @integer. One that has no names that we know is just that.
template <class Enum> std::string enum_kind(const std::string &integer)
{
	std::string label, names;
	auto add = [&](std::string_view name, auto value) {
		add_quoted(names, name);
		names += "=" + number_text(value) + ",";
	};

	if constexpr (has_listed_names<Enum>) {
		constexpr auto listed = oz_enumerators_(tag<Enum>());
		const bool is_flags = listed.word == std::string_view("flags");

		label = std::string("oz::") + listed.word + " ";
		add_quoted(label, listed.name);
		for (const enumerator<Enum> &its : listed.enumerators)
			add(its.name, its.value);

		// A list easily falls behind its enum.
		find_names<Enum>([&](const char *name, int value) {
			using number = std::underlying_type_t<Enum>;
			auto has_value = [&](const enumerator<Enum> &its) { return static_cast<number>(its.value) == static_cast<number>(value); };

			if ((!is_flags || (value > 0 && !(value & (value - 1)))) &&
			    std::none_of(listed.enumerators.begin(), listed.enumerators.end(), has_value))
				add(name, value);
		});
	} else {
		const std::string_view spelling = spelling_of<Enum>();
		const std::string_view name = name_before(spelling.data() + spelling.size() - 1);

		label = "oz::enum ";
		add_quoted(label, name.empty() ? "unnamed" : name);
		find_names<Enum>(add);
	}
	return names.empty() ? integer : label + "<" + integer + ">{" + names + "}";
}

} // namespace oz::detail

#pragma GCC visibility pop
#pragma pack(pop)

#endif // OBJZONE_CXX_ENUMS_HPP
