// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: oz::string, oz::vector and oz::map.
//
// They exist only in a zone's objects, so none has a copy or move constructor. Assigning one copies
// its contents. They have no destructors either: zone::destroy() frees what they hold.
#ifndef OBJZONE_CXX_CONTAINERS_HPP
#define OBJZONE_CXX_CONTAINERS_HPP

#include <algorithm>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <vector>

#include <objzone/contents.h>
#include <objzone/cxx/base.hpp>

#pragma pack(push, 16)

namespace oz
{

// Elements as an array, which has been checked once. It lasts until its vector next grows.
template <class T> class span {
public:
	span() noexcept = default;
	span(T *first, size_t count) noexcept : data_(first), size_(count) {}

	T *data() const noexcept { return data_; }
	size_t size() const noexcept { return size_; }
	bool empty() const noexcept { return !size_; }
	T *begin() const noexcept { return data_; }
	T *end() const noexcept { return data_ + size_; }
	T &operator[](size_t index) const noexcept { return data_[index]; }

private:
	T *data_ = nullptr;
	size_t size_ = 0;
};

namespace detail
{

// Whether T has containers, which have to be copied by the library.
template <class T> inline constexpr bool is_deep = !std::is_trivially_copy_constructible_v<T>;

template <class Raw, uint32_t kind> class container {
public:
	// For the C functions.
	Raw *raw() noexcept { return &raw_; }
	const Raw *raw() const noexcept { return &raw_; }

	// Unlike a standard container's, this also frees the storage. It works on a damaged one.
	bool clear() { return assign(nullptr); }

protected:
	Raw raw_{};

	container() { home(); }
	container(const container &) = delete;
	~container() = default;

	container &operator=(const container &other) { return need(assign(&other.raw_) ? this : nullptr); }

	oz_zone *home() const { return zone_of(this); }

	// The commonest operations cost less than a call, so they find the contents themselves. After
	// false they ask the library, which handles all that is odd, an empty container included.
	[[gnu::always_inline]] bool peek(oz_contents_ &contents, bool to_write) const noexcept
	{
		const oz_placement_ *placement = latest_placement.load(std::memory_order_acquire);

		if (OZ_UNLIKELY_(!is_within(placement, this)))
			return false;
		if (OZ_UNLIKELY_(to_write ? !oz_once_(&placement->is_plain) :
					    !__atomic_load_n(&placement->zone, __ATOMIC_RELAXED)))
			return false;
		return oz_contents_open_(placement->base, placement->size, raw_.storage, kind, &contents);
	}

	bool assign(const Raw *from)
	{
		oz_zone *zone = home();

		return zone && checked(!oz_assign(zone, kind, &raw_, from));
	}
};

} // namespace detail

class string : public detail::container<oz_text, OZ_TEXT> {
	template <class Other>
	using if_text = std::enable_if_t<std::is_convertible_v<const Other &, std::string_view> &&
					 !std::is_same_v<Other, string>, bool>;

public:
	using value_type = char;
	using const_iterator = const char *;
	using iterator = const_iterator;

	string() = default;
	string(const string &) = delete;
	template <class Text, if_text<Text> = true> string(const Text &text) { assign(text); }

	string &operator=(const string &) = default;
	template <class Text, if_text<Text> = true> string &operator=(const Text &text) { return detail::need(assign(text) ? this : nullptr); }
	string &operator+=(std::string_view text) { return detail::need(append(text) ? this : nullptr); }
	string &operator+=(char letter) { return *this += std::string_view(&letter, 1); }

	bool assign(std::string_view text)
	{
		oz_zone *zone = home();

		return zone && detail::checked(!oz_text_set(zone, &raw_, text.data(), text.size()));
	}

	bool append(std::string_view text)
	{
		oz_zone *zone = home();

		return zone && detail::checked(!oz_text_append(zone, &raw_, text.data(), text.size()));
	}

	// After a failure, its data() is nullptr.
	std::string_view view() const
	{
		oz_zone *zone = home();
		size_t length = 0;
		const char *bytes = zone ? oz_text_get(zone, &raw_, &length) : nullptr;

		return detail::checked(bytes) ? std::string_view(bytes, length) : std::string_view();
	}

	operator std::string_view() const { return view(); }
	const char *c_str() const { return data(); }
	const char *data() const { return view().data() ? view().data() : ""; }
	size_t size() const { return view().size(); }
	bool empty() const { return view().empty(); }
	const char *begin() const { return data(); }
	const char *end() const { return data() + size(); }

	template <class Traits>
	friend std::basic_ostream<char, Traits> &operator<<(std::basic_ostream<char, Traits> &out, const string &text)
	{
		return out << text.view();
	}

#define OZ_COMPARE_(op) \
	friend bool operator op(const string &a, const string &b) { return a.view() op b.view(); } \
	template <class Text, if_text<Text> = true> \
	friend bool operator op(const string &a, const Text &b) { return a.view() op std::string_view(b); } \
	template <class Text, if_text<Text> = true> \
	friend bool operator op(const Text &a, const string &b) { return std::string_view(a) op b.view(); }
	OZ_COMPARE_(==) OZ_COMPARE_(!=) OZ_COMPARE_(<) OZ_COMPARE_(<=) OZ_COMPARE_(>) OZ_COMPARE_(>=)
#undef OZ_COMPARE_
};

template <class T> class vector : public detail::container<oz_list, OZ_LIST> {
	// What a T is given as. An oz::string can exist only in the zone.
	using given = std::conditional_t<std::is_same_v<T, string>, std::string_view, T>;

public:
	using value_type = T;
	using iterator = T *;
	using const_iterator = const T *;

	vector() = default;
	vector(const vector &) = delete;
	vector &operator=(const vector &) = default;

	vector(std::initializer_list<given> items)
	{
		for (const given &item : items)
			push_back(item);
	}

	vector &operator=(std::initializer_list<given> items) { return detail::need(assign(items) ? this : nullptr); }
	bool assign(const vector &other) { return container::assign(&other.raw_); }

	// The new elements come first, so that a failure leaves the old ones.
	bool assign(std::initializer_list<given> items)
	{
		size_t had = size();
		detail::undo undo([&] { oz_list_resize(home(), &raw_, had); });

		for (const given &item : items) {
			if (!push_back(item))
				return false;
		}
		undo.dismiss();
		return remove(0, had);
	}

	// After a failure, its data() is nullptr.
	oz::span<T> span() { return elements(); }
	oz::span<const T> span() const
	{
		oz::span<T> all = elements();

		return { all.data(), all.size() };
	}

	size_t size() const { return span().size(); }
	bool empty() const { return span().empty(); }
	T *data() { return span().data(); }
	const T *data() const { return span().data(); }
	T *begin() { return span().begin(); }
	const T *begin() const { return span().begin(); }
	T *end() { return span().end(); }
	const T *end() const { return span().end(); }

	// These check the index and the storage at each call. A loop is quicker over span().
	T &operator[](size_t index) { return element(index); }
	const T &operator[](size_t index) const { return element(index); }
	T &at(size_t index) { return element(index); }
	const T &at(size_t index) const { return element(index); }
	T &front() { return element(0); }
	const T &front() const { return element(0); }
	T &back() { return element(last()); }
	const T &back() const { return element(last()); }

	bool push_back(const given &item)
	{
		if constexpr (std::is_same_v<T, string>) {
			return emplace_back(item);
		} else {
			if constexpr (!detail::is_deep<T>) {
				if (__builtin_expect(append_in_place(item), 1))
					return true;
			}
			return append(&item);
		}
	}

	template <class... Args> T *emplace_back(const Args &...args) { return emplace(end(), args...); }

	template <class... Args> T *emplace(const T *before, const Args &...args)
	{
		return construct_at<detail::copied<Args>...>(index_of(before), args...);
	}

	T *insert(const T *before, const given &item)
	{
		if constexpr (std::is_same_v<T, string>)
			return emplace(before, item);
		else
			return insert_at(index_of(before), &item);
	}

	T *erase(const T *item) { return erase(item, item + 1); }

	T *erase(const T *first, const T *stop)
	{
		return remove(index_of(first), static_cast<size_t>(stop - first)) ? const_cast<T *>(first) : nullptr;
	}

	bool pop_back() { return remove(last(), 1); }

	// A stable sort that makes no temporary T, so it also serves elements that have containers.
	template <class Less = std::less<>> bool sort(Less less = {})
	{
		oz::span<T> all = span();
		oz_tx *tx = oz_tx_current(home());
		std::vector<const T *> order;
		std::string sorted;

		// Removing nothing fails if the zone is read-only.
		if (!remove(0, 0) || (tx && !detail::checked(!oz_tx_touch(tx, all.data(), all.size() * sizeof(T)))))
			return false;
		for (const T &item : all)
			order.push_back(&item);
		std::stable_sort(order.begin(), order.end(), [&](const T *a, const T *b) { return less(*a, *b); });
		for (const T *item : order)
			sorted.append(reinterpret_cast<const char *>(item), sizeof(T));
		sorted.copy(reinterpret_cast<char *>(all.data()), sorted.size());
		return true;
	}

	bool reserve(size_t count)
	{
		oz_zone *zone = home();

		return zone && detail::checked(!oz_list_reserve(zone, &raw_, count));
	}

	bool resize(size_t count)
	{
		oz_zone *zone = home();
		size_t had = size();

		if (!zone || !detail::checked(!oz_list_resize(zone, &raw_, count)))
			return false;
		// Unless a T has values of its own to start with, zeros will do.
		if constexpr (!std::is_trivially_default_constructible_v<T>) {
			detail::undo undo([&] { oz_list_resize(zone, &raw_, had); });

			for (T *item = data() + std::min(had, count), *stop = end(); item < stop; item++) {
				if (!detail::construct<T>(item))
					return false;
			}
			undo.dismiss();
		}
		return true;
	}

private:
	oz::span<T> elements() const
	{
		oz_contents_ list;

		if (OZ_UNLIKELY_(!peek(list, false) || !oz_contents_fit_(&list, 0, sizeof(T))))
			return elements_slowly();
		return { reinterpret_cast<T *>(list.items), list.count };
	}

	[[gnu::noinline]] oz::span<T> elements_slowly() const
	{
		oz_zone *zone = home();
		size_t count = 0;
		void *first = zone ? oz_list_get(zone, &raw_, sizeof(T), &count) : nullptr;

		detail::checked(first);
		return { static_cast<T *>(first), count };
	}

	T &element(size_t index) const
	{
		oz::span<T> all = elements();

		return __builtin_expect(index < all.size(), 1) ? all[index] : no_element(all, index);
	}

	[[gnu::cold]] static T &no_element(oz::span<T> all, size_t index)
	{
		if (all.data())
			detail::fail(ERANGE, "a vector of " + std::to_string(all.size()) + " has no element " + std::to_string(index));
		return detail::need<T>(nullptr);
	}

	size_t last() const { return std::max<size_t>(size(), 1) - 1; }
	size_t index_of(const T *item) const { return static_cast<size_t>(item - data()); }

	// The arguments are copies, as growing may move what they refer to.
	template <class... Args> T *construct_at(size_t index, Args... args)
	{
		return detail::construct_or_undo<T>(insert_at(index, nullptr), [&] { return oz_list_remove(home(), &raw_, index, 1); }, args...);
	}

	T *insert_at(size_t index, const T *item)
	{
		oz_zone *zone = home();
		void *added = zone ? oz_list_insert(zone, &raw_, index, item, sizeof(T)) : nullptr;

		detail::checked(added);
		return static_cast<T *>(added);
	}

	bool remove(size_t index, size_t count)
	{
		oz_zone *zone = home();

		return zone && detail::checked(!oz_list_remove(zone, &raw_, index, count));
	}

	[[gnu::noinline]] bool append(const T *item)
	{
		oz_zone *zone = home();

		return zone && detail::checked(oz_list_append(zone, &raw_, item, sizeof(T)));
	}

	[[gnu::always_inline]] bool append_in_place(const T &item) noexcept
	{
		oz_contents_ list;

		if (!peek(list, true) || !oz_contents_fit_(&list, 1, sizeof(T)))
			return false;
		std::memcpy(list.items + list.count * sizeof(T), &item, sizeof(T));
		oz_set_word_(&list.block->head.count, list.count + 1);
		return true;
	}
};

// A key is an integer, an enum or an oz::string, which is given and seen as a std::string_view.
template <class Key, class Value> class map : public detail::container<oz_map, OZ_MAP> {
	static constexpr bool has_text_keys = std::is_same_v<Key, string>;
	using given = std::conditional_t<std::is_same_v<Value, string>, std::string_view, Value>;

public:
	using key_type = std::conditional_t<has_text_keys, std::string_view, Key>;
	using mapped_type = Value;

	// As std::flat_map's does, it gives a pair by value, with a reference in it.
	template <class Seen> class basic_iterator {
	public:
		using iterator_category = std::input_iterator_tag;
		using value_type = std::pair<const key_type, Seen &>;
		using difference_type = std::ptrdiff_t;
		using reference = value_type;

		struct pointer {
			value_type pair;

			value_type *operator->() noexcept { return &pair; }
		};

		basic_iterator() = default;
		template <class Other, class = std::enable_if_t<std::is_same_v<const Other, Seen>>>
		basic_iterator(const basic_iterator<Other> &other) : map_(other.map_), entry_(other.entry_) {}

		reference operator*() const { return { key(), *static_cast<Seen *>(entry_.value) }; }
		pointer operator->() const { return { **this }; }
		template <class Other> bool operator==(const basic_iterator<Other> &other) const { return entry_.position == other.entry_.position; }
		template <class Other> bool operator!=(const basic_iterator<Other> &other) const { return !(*this == other); }

		basic_iterator &operator++()
		{
			oz_zone *zone = map_->home();

			if (!is_found(zone ? oz_map_next(zone, &map_->raw_, &entry_) : -1, entry_))
				entry_ = {};
			return *this;
		}

		basic_iterator operator++(int)
		{
			basic_iterator before = *this;

			return ++*this, before;
		}

	private:
		friend class map;
		template <class> friend class basic_iterator;
		const map *map_ = nullptr;
		oz_map_entry entry_{};

		explicit basic_iterator(const map *owner) : map_(owner) {}

		key_type key() const
		{
			if constexpr (has_text_keys)
				return { static_cast<const char *>(entry_.key), entry_.key_size };
			else
				return *static_cast<const Key *>(entry_.key);
		}
	};

	using iterator = basic_iterator<Value>;
	using const_iterator = basic_iterator<const Value>;

	// With "= default" it would be an aggregate, whose base nobody else may construct.
	map() {}
	map(const map &) = delete;
	map &operator=(const map &) = default;
	bool assign(const map &other) { return container::assign(&other.raw_); }

	size_t size() const
	{
		oz_zone *zone = home();
		int64_t count = zone ? oz_map_count(zone, &raw_) : -1;

		return detail::checked(count >= 0) ? static_cast<size_t>(count) : 0;
	}

	bool empty() const { return !size(); }
	iterator begin() { return ++iterator(this); }
	const_iterator begin() const { return ++const_iterator(this); }
	iterator end() { return iterator(this); }
	const_iterator end() const { return const_iterator(this); }
	iterator find(key_type key) { return seek<iterator>(key); }
	const_iterator find(key_type key) const { return seek<const_iterator>(key); }

	// The key's value, or nullptr.
	Value *get(key_type key) { return static_cast<Value *>(find(key).entry_.value); }
	const Value *get(key_type key) const { return static_cast<const Value *>(find(key).entry_.value); }
	bool contains(key_type key) const { return get(key); }
	size_t count(key_type key) const { return contains(key); }
	Value &at(key_type key) { return const_cast<Value &>(std::as_const(*this).at(key)); }

	const Value &at(key_type key) const
	{
		const Value *value = get(key);

		if (!value)
			detail::fail(ENOENT, "the map has no key " + text_of(key));
		return detail::need(value);
	}

	Value &operator[](key_type key) { return detail::need(try_emplace(key)); }

	// The key's value, which is a new Value{ args... } if it had none.
	template <class... Args> Value *try_emplace(key_type key, const Args &...args)
	{
		if constexpr (std::is_trivially_default_constructible_v<Value> && sizeof...(Args) == 0) {
			return put(key, nullptr);
		} else {
			Value *value = get(key);

			return value ? value : construct_at<detail::copied<Args>...>(key, args...);
		}
	}

	Value *insert_or_assign(key_type key, const given &value)
	{
		if constexpr (std::is_same_v<Value, string>) {
			string *text = get(key);

			return !text ? try_emplace(key, value) : text->assign(value) ? text : nullptr;
		} else {
			return put(key, &value);
		}
	}

	size_t erase(key_type key)
	{
		oz_zone *zone = home();
		int removed = zone ? oz_map_remove(zone, &raw_, bytes_of(key), size_of(key)) : -1;

		return detail::checked(removed >= 0) && removed;
	}

	// Other iterators stay valid.
	iterator erase(iterator position) { return erase(position.key()), ++position; }

private:
	static const void *bytes_of(const key_type &key)
	{
		if constexpr (has_text_keys)
			return key.data();
		else
			return &key;
	}

	static size_t size_of([[maybe_unused]] const key_type &key)
	{
		if constexpr (has_text_keys)
			return key.size();
		else
			return sizeof(Key);
	}

	static std::string text_of(key_type key)
	{
		if constexpr (has_text_keys)
			return "'" + std::string(key) + "'";
		else if constexpr (std::is_enum_v<Key>)
			return std::to_string(static_cast<std::underlying_type_t<Key>>(key));
		else
			return std::to_string(key);
	}

	// Sizes other than ours would mean storage that is another map's.
	static bool is_found(int result, const oz_map_entry &entry)
	{
		if (result > 0 && (entry.value_size != sizeof(Value) || (!has_text_keys && entry.key_size != sizeof(Key)))) {
			detail::fail(EUCLEAN, "this map is damaged: its storage has another kind");
			return false;
		}
		return detail::checked(result >= 0) && result;
	}

	// What oz_map_get() does for an integer key, or false to leave it to that. A look-up mostly
	// waits for memory, and only one that is this short lets the CPU start on the next meanwhile.
	[[gnu::always_inline]] bool seek_in_place(key_type key, oz_map_entry &entry) const noexcept
	{
		oz_slot_shape_ shape;
		oz_contents_ table;
		oz_search_ search;

		oz_slot_lay_out_(sizeof(Key), sizeof(Value), &shape);
		if (!peek(table, false) || !oz_contents_fit_(&table, 0, shape.stride))
			return false;
		oz_search_begin_(&search, oz_hash_(static_cast<std::make_unsigned_t<Key>>(key)),
				 table.slot_count);
		char *slot = oz_search_next_(&search, table.items, table.slot_count, shape.stride);

		if (!slot)
			return search.left;
		// Two keys seldom have one hash.
		if (std::memcmp(slot + shape.key_offset, &key, sizeof(Key)) != 0)
			return false;
		entry = { slot + shape.key_offset, slot + shape.value_offset, sizeof(Key), sizeof(Value),
			  search.at + 1, 0 };
		return true;
	}

	[[gnu::noinline]] oz_map_entry seek_slowly(key_type key) const
	{
		oz_zone *zone = home();
		oz_map_entry entry{};

		return is_found(zone ? oz_map_get(zone, &raw_, bytes_of(key), size_of(key), &entry) : -1, entry) ? entry : oz_map_entry{};
	}

	template <class Iterator> Iterator seek(key_type key) const
	{
		Iterator found(this);

		if constexpr (!has_text_keys) {
			if (__builtin_expect(seek_in_place(key, found.entry_), 1))
				return found;
		}
		found.entry_ = seek_slowly(key);
		return found;
	}

	// The arguments are copies, as growing may move what they refer to.
	template <class... Args> Value *construct_at(key_type key, Args... args)
	{
		auto remove = [&] { return oz_map_remove(home(), &raw_, bytes_of(key), size_of(key)); };

		return detail::construct_or_undo<Value>(put(key, nullptr), remove, args...);
	}

	Value *put(key_type key, const Value *value)
	{
		oz_zone *zone = home();
		void *stored = zone ? oz_map_put(zone, &raw_, bytes_of(key), size_of(key), value, sizeof(Value)) : nullptr;

		detail::checked(stored);
		return static_cast<Value *>(stored);
	}
};

} // namespace oz

#pragma pack(pop)

#endif // OBJZONE_CXX_CONTAINERS_HPP
