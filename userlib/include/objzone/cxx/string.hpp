// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: oz::string, which is like std::string.
#ifndef OBJZONE_CXX_STRING_HPP
#define OBJZONE_CXX_STRING_HPP

#include <istream>

#include <objzone/cxx/container.hpp>

#pragma pack(push, 16)

namespace oz
{

class string : public detail::container<oz_text, OZ_TEXT> {
	template <class Other>
	using if_text = std::enable_if_t<std::is_convertible_v<const Other &, std::string_view> &&
					 !std::is_same_v<Other, string>, bool>;

public:
	using value_type = char;
	using size_type = size_t;
	using difference_type = std::ptrdiff_t;
	using reference = char &;
	using const_reference = const char &;
	using iterator = char *;
	using const_iterator = const char *;
	using reverse_iterator = std::reverse_iterator<iterator>;
	using const_reverse_iterator = std::reverse_iterator<const_iterator>;
	static constexpr size_t npos = std::string::npos;

	// With "= default" it would be an aggregate, whose base nobody else may construct.
	string() {}
	string(const string &other) : string() { set(other.view()); }
	string(string &&other) : string() { detail::mover::move(*this, other); } // NOLINT(performance-noexcept-move-constructor)
	template <class Text, if_text<Text> = true> string(const Text &text) : string() { set(text); }
	string(const char *bytes, size_t length) : string() { set({ bytes, length }); }
	string(size_t count, char letter) : string() { set(std::string(count, letter)); }
	template <class It, detail::if_iterator<It> = true> string(It first, It stop) : string() { set(std::string(first, stop)); }
	~string() { container::end<std::string>(); }

	// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the library takes a text's own bytes
	string &operator=(const string &other) { return assign(other.view()); }
	string &operator=(string &&other) { return detail::mover::move(*this, other), *this; } // NOLINT(performance-noexcept-move-constructor)
	template <class Text, if_text<Text> = true> string &operator=(const Text &text) { return assign(text); }
	string &operator+=(std::string_view text) { return append(text); }
	string &operator+=(char letter) { return append(std::string_view(&letter, 1)); }

	// These two give false where assign() and append() would abort, as they do with exceptions off.
	bool try_assign(std::string_view text) { return set(text); }

	bool try_append(std::string_view text)
	{
		if (oz_zone *zone = home())
			return detail::checked(!oz_text_append(zone, &raw_, text.data(), text.size()));
		own_heap<std::string>().append(text);
		return true;
	}

	string &assign(std::string_view text) { return detail::insist(set(text)), *this; }
	string &append(std::string_view text) { return detail::insist(try_append(text)), *this; }

	// The other forms of these take what std::string's do.
	template <class First, class Second, class... Rest> string &assign(First &&first, Second &&second, Rest &&...rest)
	{
		return assign(std::string().assign(as_size(std::forward<First>(first)), as_size(std::forward<Second>(second)), as_size(std::forward<Rest>(rest))...));
	}

	template <class First, class Second, class... Rest> string &append(First &&first, Second &&second, Rest &&...rest)
	{
		return append(std::string().assign(as_size(std::forward<First>(first)), as_size(std::forward<Second>(second)), as_size(std::forward<Rest>(rest))...));
	}

	template <class... Args> string &insert(size_t at, const Args &...args)
	{
		return edit(at, [&](std::string &text) { text.insert(at, args...); });
	}

	template <class... Args> string &replace(size_t at, size_t count, const Args &...args)
	{
		return edit(at, [&](std::string &text) { text.replace(at, count, args...); });
	}

	string &erase(size_t at = 0, size_t count = npos) { return edit(at, [&](std::string &text) { text.erase(at, count); }); }

	// As templates, these leave a literal 0 to mean an index.
	template <class Char, class... Args> iterator insert(Char *before, const Args &...args)
	{
		size_t at = index_of(before);

		return edit(at, [&](std::string &text) { text.insert(text.begin() + static_cast<difference_type>(at), args...); }).data() + at;
	}

	template <class Char, class... Args> string &replace(Char *first, const char *stop, const Args &...args)
	{
		return replace(index_of(first), static_cast<size_t>(stop - first), args...);
	}

	template <class Char> iterator erase(Char *letter) { return erase(letter, letter + 1); }

	template <class Char> iterator erase(Char *first, const char *stop)
	{
		size_t at = index_of(first);

		return erase(at, static_cast<size_t>(stop - first)).data() + at;
	}

	bool push_back(char letter) { return try_append({ &letter, 1 }); }
	bool pop_back() { return set(view().substr(0, size() - 1)); }
	bool clear() { return reset(); }
	void swap(string &other) { detail::mover::swap(*this, other); }
	friend void swap(string &one, string &other) { one.swap(other); }

	bool resize(size_t length, char letter = '\0')
	{
		return length <= size() ? set(view().substr(0, length)) : try_append(std::string(length - size(), letter));
	}

	// Text doubles its room as it grows, and gives it back as it shrinks.
	size_t capacity() const { return size(); }
	void reserve(size_t) {}
	void shrink_to_fit() {}

	// After a failure, its data() is nullptr.
	std::string_view view() const
	{
		oz_zone *zone = home();
		size_t length = 0;
		const char *bytes = zone ? oz_text_get(zone, &raw_, &length) : "";

		if (!zone && heap<std::string>())
			return *heap<std::string>();
		return detail::checked(bytes) ? std::string_view(bytes, length) : std::string_view();
	}

	operator std::string_view() const { return view(); }
	operator std::string() const { return std::string(view()); }
	const char *c_str() const { return data(); }
	const char *data() const { return view().data() ? view().data() : ""; }
	size_t size() const { return view().size(); }
	size_t length() const { return size(); }
	bool empty() const { return view().empty(); }

	// Whoever has this may write through it, so a transaction records the text.
	char *data()
	{
		detail::guard(this);
		std::string_view text = view();

		if (home() && !text.empty())
			detail::reach(const_cast<char *>(text.data()), text.size(), this);
		return const_cast<char *>(text.data() ? text.data() : "");
	}

	iterator begin() { return data(); }
	iterator end() { return data() + size(); }
	const_iterator begin() const { return data(); }
	const_iterator end() const { return data() + size(); }
	const_iterator cbegin() const { return begin(); }
	const_iterator cend() const { return end(); }
	reverse_iterator rbegin() { return reverse_iterator(end()); }
	reverse_iterator rend() { return reverse_iterator(begin()); }
	const_reverse_iterator rbegin() const { return const_reverse_iterator(end()); }
	const_reverse_iterator rend() const { return const_reverse_iterator(begin()); }

	char &operator[](size_t index) { return data()[checked_index(index, size() + 1)]; }
	const char &operator[](size_t index) const { return data()[checked_index(index, size() + 1)]; }
	char &at(size_t index) { return data()[checked_index(index, size())]; }
	const char &at(size_t index) const { return data()[checked_index(index, size())]; }
	char &front() { return at(0); }
	const char &front() const { return at(0); }
	char &back() { return at(size() - 1); }
	const char &back() const { return at(size() - 1); }

	std::string substr(size_t at = 0, size_t count = npos) const { return std::string(view().substr(checked_index(at, size() + 1), count)); }
	bool starts_with(std::string_view text) const { return view().substr(0, text.size()) == text; }
	bool ends_with(std::string_view text) const { return size() >= text.size() && view().substr(size() - text.size()) == text; }
	bool starts_with(char letter) const { return starts_with({ &letter, 1 }); }
	bool ends_with(char letter) const { return ends_with({ &letter, 1 }); }
	template <class Text> bool contains(const Text &text) const { return find(text) != npos; }

#define OZ_AS_VIEW_(name) \
	template <class... Args> auto name(Args &&...args) const { return view().name(as_size(std::forward<Args>(args))...); }
	OZ_AS_VIEW_(find) OZ_AS_VIEW_(rfind) OZ_AS_VIEW_(find_first_of) OZ_AS_VIEW_(find_last_of)
	OZ_AS_VIEW_(find_first_not_of) OZ_AS_VIEW_(find_last_not_of) OZ_AS_VIEW_(compare) OZ_AS_VIEW_(copy)
#undef OZ_AS_VIEW_

	friend std::ostream &operator<<(std::ostream &out, const string &text) { return out << text.view(); }

	friend std::istream &operator>>(std::istream &in, string &text)
	{
		std::string word;

		if (in >> word)
			text = word;
		return in;
	}

	friend std::istream &getline(std::istream &in, string &text, char end = '\n')
	{
		std::string line;

		std::getline(in, line, end);
		text = line;
		return in;
	}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define OZ_OPERATOR_(Result, op, Left) \
	friend Result operator op(const string &a, const string &b) { return Left(a.view()) op Left(b.view()); } \
	template <class Text, if_text<Text> = true> \
	friend Result operator op(const string &a, const Text &b) { return Left(a.view()) op Left(std::string_view(b)); } \
	template <class Text, if_text<Text> = true> \
	friend Result operator op(const Text &a, const string &b) { return Left(std::string_view(a)) op Left(b.view()); }
	OZ_OPERATOR_(bool, ==, std::string_view) OZ_OPERATOR_(bool, !=, std::string_view)
	OZ_OPERATOR_(bool, <, std::string_view) OZ_OPERATOR_(bool, <=, std::string_view)
	OZ_OPERATOR_(bool, >, std::string_view) OZ_OPERATOR_(bool, >=, std::string_view)
	OZ_OPERATOR_(std::string, +, std::string)
#undef OZ_OPERATOR_
// NOLINTEND(bugprone-macro-parentheses)

	friend std::string operator+(const string &text, char letter) { return std::string(text.view()) + letter; }
	friend std::string operator+(char letter, const string &text) { return letter + std::string(text.view()); }

private:
	friend detail::mover;

	// A literal position is an int, which would draw a warning if it were passed on as one.
	template <class Arg> static Arg &&as_size(Arg &&arg) { return std::forward<Arg>(arg); }
	static size_t as_size(int &&number) { return static_cast<size_t>(number); }

	bool reset() { return release<std::string>(); }
	size_t index_of(const char *letter) const { return static_cast<size_t>(letter - data()); }

	bool set(std::string_view text)
	{
		if (oz_zone *zone = home())
			return detail::checked(!oz_text_set(zone, &raw_, text.data(), text.size()));
		if (!text.empty() || raw_.storage)
			own_heap<std::string>().assign(text);
		return true;
	}

	size_t checked_index(size_t index, size_t limit) const
	{
		if (index >= limit)
			detail::fail_range(ERANGE, "a string of " + std::to_string(size()) + " has no index " + std::to_string(index));
		return detail::insist(index < limit), index;
	}

	template <class Change> string &edit(size_t at, Change change)
	{
		std::string text(view());

		checked_index(at, text.size() + 1);
		change(text);
		return assign(text);
	}
};

} // namespace oz

template <> struct std::hash<oz::string> {
	size_t operator()(const oz::string &text) const { return std::hash<std::string_view>()(text.view()); }
};

#pragma pack(pop)

#endif // OBJZONE_CXX_STRING_HPP
