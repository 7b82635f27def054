// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: oz::map, which is like std::unordered_map.
#ifndef OBJZONE_CXX_MAP_HPP
#define OBJZONE_CXX_MAP_HPP

#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>

#include <objzone/cxx/string.hpp>

#pragma pack(push, 16)

namespace oz
{

template <class Key, class Value> class map;

// A map's value_type, which is like a std::pair<const Key, Value>. It is laid out as the library's slots are.
template <class Key, class Value> class entry {
	uint32_t hash_ = 0;

public:
	using first_type = const Key;
	using second_type = Value;

	alignas(OZ_KEY_OFFSET_(sizeof(Key))) const Key first;
	alignas(OZ_VALUE_ALIGN_(sizeof(Value))) Value second;

	entry(const Key &key, const Value &value) : first(key), second(value) {}
	template <class OtherKey, class OtherValue> entry(const std::pair<OtherKey, OtherValue> &pair) : first(pair.first), second(pair.second) {}

	template <class OtherKey, class OtherValue, detail::if_convertible<const Key &, OtherKey> = true, detail::if_convertible<const Value &, OtherValue> = true>
	operator std::pair<OtherKey, OtherValue>() const { return { first, second }; }

	// For structured bindings.
	template <size_t index> auto &get() & { return pick<index>(*this); }
	template <size_t index> const auto &get() const & { return pick<index>(*this); }
	template <size_t index> auto &&get() && { return std::move(pick<index>(*this)); }

	friend bool operator==(const entry &a, const entry &b) { return a.first == b.first && a.second == b.second; }
	friend bool operator!=(const entry &a, const entry &b) { return !(a == b); }
	friend bool operator<(const entry &a, const entry &b) { return std::tie(a.first, a.second) < std::tie(b.first, b.second); }

private:
	friend class map<Key, Value>;

	template <class Given, class Make> entry(const Given &key, Make make, int) : first(key), second(make()) {}

	template <size_t index, class Entry> static auto &pick(Entry &pair)
	{
		if constexpr (index == 0)
			return pair.first;
		else
			return pair.second;
	}
};

// A key is an oz::string, an integer, an enum, or a small struct of those that has no padding.
template <class Key, class Value> class map : public detail::container<oz_map, OZ_MAP> {
	static constexpr bool has_text_keys = std::is_same_v<Key, string>;
	using given = std::conditional_t<has_text_keys, std::string_view, Key>;

public:
	using key_type = Key;
	using mapped_type = Value;
	using value_type = entry<Key, Value>;
	using size_type = size_t;
	using difference_type = std::ptrdiff_t;
	using reference = value_type &;
	using const_reference = const value_type &;

	template <class Entry> class basic_iterator {
	public:
		using iterator_category = std::bidirectional_iterator_tag;
		using value_type = std::remove_const_t<Entry>;
		using difference_type = std::ptrdiff_t;
		using reference = Entry &;
		using pointer = Entry *;

		basic_iterator() = default;
		template <class Other, class = std::enable_if_t<std::is_same_v<const Other, Entry>>>
		basic_iterator(const basic_iterator<Other> &other)
			: map_(other.map_), entry_(other.entry_), position_(other.position_), storage_(other.storage_) {}

		Entry &operator*() const { return *operator->(); }
		Entry *operator->() const { return detail::reach(entry_, sizeof(Entry), map_); }
		template <class Other> bool operator==(const basic_iterator<Other> &other) const { return entry_ == other.entry_; }
		template <class Other> bool operator!=(const basic_iterator<Other> &other) const { return entry_ != other.entry_; }
		basic_iterator &operator++() { return *this = owner().step(entry_, position_, true); }
		basic_iterator &operator--() { return *this = owner().step(entry_, position_, false); }
		basic_iterator operator++(int) { return std::exchange(*this, std::next(*this)); }
		basic_iterator operator--(int) { return std::exchange(*this, std::prev(*this)); }

	private:
		friend class map;
		template <class> friend class basic_iterator;
		const map *map_ = nullptr;
		Entry *entry_ = nullptr;
		uint32_t position_ = 0;
		uint32_t storage_ = 0;

		basic_iterator(const map *its, Entry *at, uint32_t position)
			: map_(its), entry_(at), position_(position), storage_(at ? static_cast<uint32_t>(its->raw_.storage) : 0) {}

		// Other storage means that the map has grown, or else that its elements are another map's now.
		const map &owner() const
		{
			if (entry_ && storage_ != static_cast<uint32_t>(map_->raw_.storage) && map_->get(entry_->first) != &entry_->second) {
				detail::fail(ESTALE, "this iterator's map has been swapped or moved from: find its element again");
				detail::insist(false);
			}
			return *map_;
		}
	};

	using iterator = basic_iterator<value_type>;
	using const_iterator = basic_iterator<const value_type>;
	using reverse_iterator = std::reverse_iterator<iterator>;
	using const_reverse_iterator = std::reverse_iterator<const_iterator>;

	// With "= default" it would be an aggregate, whose base nobody else may construct.
	map() {}
	map(const map &other) : map() { insert(other.begin(), other.end()); }
	map(map &&other) : map() { detail::mover::move(*this, other); } // NOLINT(performance-noexcept-move-constructor)
	map(std::initializer_list<value_type> entries) : map() { insert(entries); }
	template <class It, detail::if_iterator<It> = true> map(It first, It stop) : map() { insert(first, stop); }
	template <class OtherKey, class... Rest> map(const std::map<OtherKey, Rest...> &other) : map(other.begin(), other.end()) {}
	template <class OtherKey, class... Rest> map(const std::unordered_map<OtherKey, Rest...> &other) : map(other.begin(), other.end()) {}
	~map() { container::end<local>(); }

	// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): assign() sees to that
	map &operator=(const map &other) { return detail::insist(assign(other)), *this; }
	map &operator=(map &&other) { return detail::mover::move(*this, other), *this; } // NOLINT(performance-noexcept-move-constructor)
	map &operator=(std::initializer_list<value_type> entries) { return *this = map(entries); }

	template <class OtherKey, class OtherValue, class... Rest> operator std::map<OtherKey, OtherValue, Rest...>() const { return convert<std::map<OtherKey, OtherValue, Rest...>>(); }

	template <class OtherKey, class OtherValue, class... Rest> operator std::unordered_map<OtherKey, OtherValue, Rest...>() const
	{
		return convert<std::unordered_map<OtherKey, OtherValue, Rest...>>();
	}

	// The elements whose keys both have stay where they are.
	bool assign(const map &other)
	{
		auto copy = [&] {
			for (iterator at = begin(); at != end();)
				at = other.contains(at.entry_->first) ? std::next(at) : erase(at);
			for (const value_type &its : other) {
				if (insert_or_assign(its.first, its.second).first == end())
					return false;
			}
			return true;
		};

		if (this == &other)
			return true;
		// A pointer that is in another zone may be refused.
		return is_foreign(other) ? detail::whole_or_not_at_all(*this, copy) : copy();
	}

	size_t size() const
	{
		oz_zone *zone = home();
		int64_t count = zone ? oz_map_count(zone, &raw_) : 0;

		if (!zone && heap<local>())
			return heap<local>()->size();
		return detail::checked(count >= 0) ? static_cast<size_t>(count) : 0;
	}

	bool empty() const { return !size(); }
	iterator begin() { return detail::guard(this), step(nullptr, 0, true); }
	iterator end() { return at_end(); }
	const_iterator begin() const { return step(nullptr, 0, true); }
	const_iterator end() const { return at_end(); }
	const_iterator cbegin() const { return begin(); }
	const_iterator cend() const { return end(); }
	reverse_iterator rbegin() { return reverse_iterator(end()); }
	reverse_iterator rend() { return reverse_iterator(begin()); }
	const_reverse_iterator rbegin() const { return const_reverse_iterator(end()); }
	const_reverse_iterator rend() const { return const_reverse_iterator(begin()); }

	[[gnu::always_inline]] iterator find(const given &key) { return detail::guard(this), seek(key); }
	[[gnu::always_inline]] const_iterator find(const given &key) const { return seek(key); }
	bool contains(const given &key) const { return seek(key).entry_; }
	size_t count(const given &key) const { return contains(key); }

	std::pair<iterator, iterator> equal_range(const given &key)
	{
		iterator found = find(key);

		return { found, found.entry_ ? std::next(found) : found };
	}

	// The key's value, or nullptr.
	Value *get(const given &key) { return reach(value_of(find(key))); }
	const Value *get(const given &key) const { return value_of(seek(key)); }
	Value &at(const given &key) { return detail::guard(this), *reach(const_cast<Value *>(std::addressof(std::as_const(*this).at(key)))); }

	const Value &at(const given &key) const
	{
		const Value *value = get(key);

		if (!value)
			detail::fail_range(ENOENT, "the map has no key " + text_of(key));
		return detail::need(value);
	}

	Value &operator[](const given &key) { return detail::need(reach(value_of(try_emplace(key).first))); }

	// After a failure that they cannot throw, these give end().
	template <class... Args> std::pair<iterator, bool> try_emplace(const given &key, Args &&...args)
	{
		iterator found = find(key);

		if (found.entry_)
			return { found, false };
		found = add(key, std::forward<Args>(args)...);
		return { found, found.entry_ != nullptr };
	}

	template <class OtherValue> std::pair<iterator, bool> insert_or_assign(const given &key, OtherValue &&value)
	{
		iterator found = find(key);

		if (!found.entry_) {
			found = add(key, std::forward<OtherValue>(value));
			return { found, found.entry_ != nullptr };
		}
		if (home() && !will_overwrite(value_of(found), sizeof(Value)))
			return { end(), false };
		found.entry_->second = std::forward<OtherValue>(value);
		return { found, false };
	}

	// These two take a value in braces.
	std::pair<iterator, bool> insert_or_assign(const given &key, Value &&value) { return insert_or_assign<Value>(key, std::move(value)); }
	std::pair<iterator, bool> insert(const value_type &pair) { return try_emplace(pair.first, pair.second); }

	template <class OtherKey, class OtherValue> std::pair<iterator, bool> insert(const std::pair<OtherKey, OtherValue> &pair) { return try_emplace(given(pair.first), pair.second); }
	template <class OtherKey, class OtherValue> std::pair<iterator, bool> emplace(OtherKey &&key, OtherValue &&value) { return try_emplace(given(key), std::forward<OtherValue>(value)); }
	template <class Pair> std::pair<iterator, bool> emplace(const Pair &pair) { return insert(pair); }
	iterator insert(const_iterator, const value_type &pair) { return insert(pair).first; }
	bool insert(std::initializer_list<value_type> entries) { return insert(entries.begin(), entries.end()); }

	template <class It, detail::if_iterator<It> = true> bool insert(It first, It stop)
	{
		for (; first != stop; ++first) {
			if (insert(*first).first == end())
				return false;
		}
		return true;
	}

	size_t erase(const given &key)
	{
		oz_zone *zone = home();
		int removed = zone ? oz_map_remove(zone, &raw_, bytes_of(key).data(), bytes_of(key).size()) : 0;

		if (!zone && heap<local>())
			return heap<local>()->erase(std::string(bytes_of(key)));
		return detail::checked(removed >= 0) && removed;
	}

	iterator erase(const_iterator position)
	{
		iterator next = step(position.entry_, position.position_, true);

		return erase(given(position->first)) ? next : end();
	}

	iterator erase(iterator position) { return erase(const_iterator(position)); }

	iterator erase(const_iterator first, const_iterator stop)
	{
		while (first != stop && first != end())
			first = erase(first);
		return { this, const_cast<value_type *>(stop.entry_), stop.position_ };
	}

	// This also frees the storage, and works on a damaged map.
	bool clear() { return reset(); }

	// No element moves as a map grows, so there is nothing to gain.
	void reserve(size_t) {}

	void swap(map &other) { detail::mover::swap(*this, other); }
	friend void swap(map &one, map &other) { one.swap(other); }

	friend bool operator==(const map &a, const map &b)
	{
		return a.size() == b.size() && std::all_of(a.begin(), a.end(), [&](const value_type &its) {
			const Value *other = b.get(its.first);

			return other && *other == its.second;
		});
	}

	friend bool operator!=(const map &a, const map &b) { return !(a == b); }

private:
	friend detail::mover;

	// A local's entries, by the bytes of their keys.
	struct node {
		value_type pair;

		template <class Make> node(const given &key, Make make) : pair(key, make, 0) {}
	};

	using local = std::map<std::string, node, std::less<>>;

	bool reset() { return release<local>(); }
	iterator at_end() const { return { this, nullptr, 0 }; }
	Value *reach(Value *value) { return detail::reach(value, sizeof(Value), this); }
	static Value *value_of(iterator found) { return found.entry_ ? &found.entry_->second : nullptr; }

	static std::string_view bytes_of(const given &key)
	{
		if constexpr (has_text_keys)
			return key;
		else
			return { reinterpret_cast<const char *>(&key), sizeof(Key) };
	}

	static std::string text_of([[maybe_unused]] const given &key)
	{
		if constexpr (has_text_keys)
			return "'" + std::string(key) + "'";
		else if constexpr (std::is_enum_v<Key>)
			return std::to_string(static_cast<std::underlying_type_t<Key>>(key));
		else if constexpr (std::is_integral_v<Key>)
			return std::to_string(key);
		else
			return "like that";
	}

	template <class Other> Other convert() const
	{
		Other result;

		for (const value_type &its : *this)
			result.insert(typename Other::value_type(its.first, its.second));
		return result;
	}

	// Sizes other than ours would mean storage that is another map's.
	iterator iterator_for(int result, const oz_map_entry &found) const
	{
		oz_slot_shape_ shape;

		oz_slot_lay_out_(sizeof(Key), sizeof(Value), &shape);
		if (result > 0 && (found.value_size != sizeof(Value) || (!has_text_keys && found.key_size != sizeof(Key))))
			return detail::fail(EUCLEAN, "this map is damaged: its storage has another kind"), at_end();
		if (!detail::checked(result >= 0) || !result)
			return at_end();
		return { this, reinterpret_cast<value_type *>(static_cast<char *>(found.value) - shape.value_offset), found.position };
	}

	iterator iterator_for(typename local::iterator at) const
	{
		return { this, at == heap<local>()->end() ? nullptr : &at->second.pair, 0 };
	}

	// The neighbour of @from. The end lies between the last entry and the first.
	iterator step(const value_type *from, uint32_t position, bool is_forward) const
	{
		if (oz_zone *zone = home()) {
			oz_map_entry found{};

			found.position = position;
			return iterator_for((is_forward ? oz_map_next : oz_map_previous)(zone, &raw_, &found), found);
		}
		local *all = heap<local>();

		if (!all || all->empty())
			return at_end();
		if (is_forward)
			return iterator_for(from ? all->upper_bound(bytes_of(from->first)) : all->begin());
		auto at = from ? all->lower_bound(bytes_of(from->first)) : all->end();

		return at == all->begin() ? at_end() : iterator_for(--at);
	}

	// An index that has been found to lie within its zone.
	struct checked_index {
		const map *owner;
		const oz_placement_ *placement;
		uint64_t ref;
		char *entries;
		uint32_t count;
		uint32_t chunks;

		[[gnu::always_inline]] bool is_still_of(const map *its) const noexcept
		{
			if (owner != its || !__atomic_load_n(&placement->zone, __ATOMIC_RELAXED) || ref != its->raw_.storage)
				return false;
			const auto *table = reinterpret_cast<const uint32_t *>(entries - OZ_TABLE_SIZE_);

			return reinterpret_cast<const oz_storage_block_ *>(table)[-1].word == (OZ_UNOWNED_ | ref >> 32) && oz_once_(table) == count;
		}
	};

	// What oz_map_get() does for an integer key, or false to leave it to that. A look-up mostly waits
	// for memory, and only one that is this short lets the CPU start on the next meanwhile. So each
	// thread remembers the index that it has last checked.
	[[gnu::always_inline]] bool seek_in_place(Key key, iterator &found) const noexcept
	{
		static thread_local checked_index index;
		uint64_t bits = 0;

		std::memcpy(&bits, &key, sizeof(Key));
		if (OZ_UNLIKELY_(!index.is_still_of(this))) {
			const oz_placement_ *placement = detail::latest_placement.load(std::memory_order_acquire);
			oz_contents_ table;

			if (!peek(placement, table, false))
				return false;
			const uint32_t chunks = oz_chunks_of_(&table);

			if (!chunks)
				return oz_contents_fit_(&table, 0, sizeof(value_type)) && seek_in_table(table, key, oz_hash_(bits), found);
			if (!oz_contents_fit_(&table, chunks, sizeof(oz_index_entry_)))
				return false;
			index = { this, placement, raw_.storage, table.items, table.slot_count, chunks };
		}
		return seek_in_index(index, key, oz_hash_(bits), found);
	}

	// These two look only at the first slot that has the hash, as two keys seldom have one.
	[[gnu::always_inline]] bool seek_in_index(const checked_index &index, Key key, uint32_t hash, iterator &found) const noexcept
	{
		oz_search_ search;

		oz_search_begin_(&search, hash, index.count);
		char *entry = oz_search_next_(&search, index.entries, index.count, sizeof(oz_index_entry_));

		if (!entry)
			return found = at_end(), search.left != 0;
		const uint32_t place = oz_once_(reinterpret_cast<uint32_t *>(entry) + 1);

		if (OZ_UNLIKELY_(place >> OZ_PLACE_BITS_ >= index.chunks))
			return false;
		const uint32_t offset = oz_slot_offset_(index.entries + index.count * sizeof(oz_index_entry_), place, sizeof(value_type));

		if (OZ_UNLIKELY_(uint64_t{ offset } + sizeof(value_type) > index.placement->size))
			return false;
		found = { this, reinterpret_cast<value_type *>(index.placement->base + offset), oz_slot_number_(index.count / 2, index.chunks, place) + 1 };
		return found.entry_->hash_ == hash && found.entry_->first == key;
	}

	[[gnu::always_inline]] bool seek_in_table(const oz_contents_ &table, Key key, uint32_t hash, iterator &found) const noexcept
	{
		oz_search_ search;

		oz_search_begin_(&search, hash, table.slot_count);
		char *slot = oz_search_next_(&search, table.items, table.slot_count, sizeof(value_type));

		found = { this, reinterpret_cast<value_type *>(slot), slot ? search.at + 1 : 0 };
		return slot ? found.entry_->first == key : search.left != 0;
	}

	[[gnu::noinline]] iterator seek_slowly(given key) const
	{
		oz_zone *zone = home();
		oz_map_entry found{};

		if (!zone)
			return heap<local>() ? iterator_for(heap<local>()->find(bytes_of(key))) : at_end();
		return iterator_for(oz_map_get(zone, &raw_, bytes_of(key).data(), bytes_of(key).size(), &found), found);
	}

	[[gnu::always_inline]] iterator seek(const given &key) const
	{
		if constexpr (std::is_integral_v<Key> || std::is_enum_v<Key>) {
			iterator found;

			if (__builtin_expect(seek_in_place(key, found), 1))
				return found;
		}
		return seek_slowly(key);
	}

	// The map lacks @key.
	template <class... Args> iterator add(const given &key, Args &&...args)
	{
		std::string_view bytes = bytes_of(key);
		oz_zone *zone = home();
		oz_map_entry made{};

		if (!zone) {
			auto make = [&] { return detail::make<Value>(std::forward<Args>(args)...); };

			return iterator_for(own_heap<local>().try_emplace(std::string(bytes), key, make).first);
		}
		iterator added = iterator_for(oz_map_add(zone, &raw_, bytes.data(), bytes.size(), &made) < 0 ? -1 : 1, made);
		auto remove = [&] { return oz_map_remove(zone, &raw_, bytes.data(), bytes.size()); };

		return detail::construct_or_undo<Value>(value_of(added), remove, std::forward<Args>(args)...) ? added : at_end();
	}
};

} // namespace oz

namespace std
{

template <class Key, class Value> struct tuple_size<oz::entry<Key, Value>> : integral_constant<size_t, 2> {};

template <size_t index, class Key, class Value> struct tuple_element<index, oz::entry<Key, Value>> {
	using type = conditional_t<index == 0, const Key, Value>;
};

// The general std::swap() would go through a local, and so move the elements.
template <class Key, class Value> void swap(oz::map<Key, Value> &one, oz::map<Key, Value> &other) { one.swap(other); }

} // namespace std

#pragma pack(pop)

#endif // OBJZONE_CXX_MAP_HPP
