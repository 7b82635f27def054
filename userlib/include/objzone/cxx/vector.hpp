// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: oz::vector, which is like std::vector.
#ifndef OBJZONE_CXX_VECTOR_HPP
#define OBJZONE_CXX_VECTOR_HPP

#include <functional>
#include <memory>
#include <vector>

#include <objzone/cxx/container.hpp>

#pragma pack(push, 16)

// NOLINTBEGIN(bugprone-sizeof-expression): an element may be a pointer.
namespace oz
{

template <class T> class vector : public detail::container<oz_list, OZ_LIST> {
	// A std::vector<bool> has no array of bools.
	struct boxed {
		bool value;

		boxed(bool its) : value(its) {}
	};

	using local = std::vector<std::conditional_t<std::is_same_v<T, bool>, boxed, T>>;

public:
	using value_type = T;
	using size_type = size_t;
	using difference_type = std::ptrdiff_t;
	using reference = T &;
	using const_reference = const T &;
	using pointer = T *;
	using const_pointer = const T *;
	using iterator = T *;
	using const_iterator = const T *;
	using reverse_iterator = std::reverse_iterator<iterator>;
	using const_reverse_iterator = std::reverse_iterator<const_iterator>;

	// With "= default" it would be an aggregate, whose base nobody else may construct.
	vector() {}
	vector(const vector &other) : vector() { assign(other.begin(), other.end()); }
	vector(vector &&other) : vector() { detail::mover::move(*this, other); } // NOLINT(performance-noexcept-move-constructor)
	explicit vector(size_t count) : vector() { resize(count); }
	vector(size_t count, const T &item) : vector() { resize(count, item); }
	vector(std::initializer_list<T> items) : vector() { assign(items); }
	template <class It, detail::if_iterator<It> = true> vector(It first, It stop) : vector() { assign(first, stop); }
	template <class U, detail::if_convertible<const U &, T> = true> vector(const std::vector<U> &items) : vector(items.begin(), items.end()) {}
	~vector() { container::end<local>(); }

	// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): assign() sees to that
	vector &operator=(const vector &other) { return detail::insist(assign(other)), *this; }
	vector &operator=(vector &&other) { return detail::mover::move(*this, other), *this; } // NOLINT(performance-noexcept-move-constructor)
	vector &operator=(std::initializer_list<T> items) { return detail::insist(assign(items)), *this; }

	template <class U, detail::if_convertible<const U &, T> = true> vector &operator=(const std::vector<U> &items)
	{
		return detail::insist(assign(items.begin(), items.end())), *this;
	}

	template <class U, detail::if_convertible<const T &, U> = true> operator std::vector<U>() const { return { begin(), end() }; }

	// The elements stay where they are if there is room, as in a std::vector.
	bool assign(const vector &other)
	{
		auto copy = [&] { return assign(other.begin(), other.end()); };

		if (this == &other)
			return true;
		// A pointer that is in another zone may be refused.
		return !std::is_trivially_copyable_v<T> && is_foreign(other) ? detail::whole_or_not_at_all(*this, copy) : copy();
	}

	bool assign(std::initializer_list<T> items)
	{
		auto copy = [&] { return assign(items.begin(), items.end()); };

		return !std::is_trivially_copyable_v<T> && home() ? detail::whole_or_not_at_all(*this, copy) : copy();
	}

	bool assign(size_t count, const T &item)
	{
		const T copy(item);

		return reserve(count) && clear() && resize(count, copy);
	}

	template <class It, detail::if_iterator<It> = true> bool assign(It first, It stop)
	{
		detail::guard(this);
		if (!make_room_for(0, first, stop))
			return false;
		oz::span<T> all = elements();
		size_t kept = 0;

		if (!all.data() || (home() && !will_overwrite(all.data(), all.size() * sizeof(T))))
			return false;
		for (; kept < all.size() && first != stop; ++first, ++kept) {
			if constexpr (std::is_assignable_v<T &, decltype(*first)>)
				all[kept] = *first;
			else
				all[kept] = T(*first);
		}
		return remove(kept, all.size() - kept) && append_all(first, stop);
	}

	// After a failure, its data() is nullptr.
	oz::span<T> span()
	{
		detail::guard(this);
		oz::span<T> all = elements();

		if (!all.empty())
			detail::reach(all.data(), all.size() * sizeof(T), this);
		return all;
	}

	oz::span<const T> span() const
	{
		oz::span<T> all = elements();

		return { all.data(), all.size() };
	}

	size_t size() const { return span().size(); }
	bool empty() const { return span().empty(); }
	size_t max_size() const noexcept { return UINT32_MAX / sizeof(T); }
	T *data() { return span().data(); }
	const T *data() const { return span().data(); }
	T *begin() { return span().begin(); }
	T *end() { return span().end(); }
	const T *begin() const { return span().begin(); }
	const T *end() const { return span().end(); }
	const T *cbegin() const { return begin(); }
	const T *cend() const { return end(); }
	reverse_iterator rbegin() { return reverse_iterator(end()); }
	reverse_iterator rend() { return reverse_iterator(begin()); }
	const_reverse_iterator rbegin() const { return const_reverse_iterator(end()); }
	const_reverse_iterator rend() const { return const_reverse_iterator(begin()); }
	const_reverse_iterator crbegin() const { return rbegin(); }
	const_reverse_iterator crend() const { return rend(); }

	size_t capacity() const
	{
		oz_contents_ list;

		if (!home())
			return heap<local>() ? heap<local>()->capacity() : 0;
		return peek(list, false) ? list.room / sizeof(T) : 0;
	}

	// These check the index and the storage at each call. A loop is quicker over span().
	T &operator[](size_t index) { return __builtin_expect(!*detail::transaction_count, 1) ? element(index) : reach_by_subscript(index); }
	const T &operator[](size_t index) const { return element(index); }
	T &at(size_t index) { return __builtin_expect(!*detail::transaction_count, 1) ? element(index) : reach(index); }
	const T &at(size_t index) const { return element(index); }
	T &front() { return at(0); }
	const T &front() const { return element(0); }
	T &back() { return detail::guard(this), at(last()); }
	const T &back() const { return element(last()); }

	// Where the standard's return nothing, these give false for a failure that they cannot throw.
	bool push_back(const T &item) { return append(item); }
	bool push_back(T &&item) { return append(std::move(item)); }
	bool pop_back() { return detail::guard(this), remove(last(), 1); }
	template <class... Args> T &emplace_back(Args &&...args) { return detail::need(append(std::forward<Args>(args)...)); }

	template <class... Args> T *emplace(const T *before, Args &&...args)
	{
		return insert_by(before, [&] { return append(std::forward<Args>(args)...); });
	}

	T *insert(const T *before, const T &item) { return emplace(before, item); }
	T *insert(const T *before, T &&item) { return emplace(before, std::move(item)); }
	T *insert(const T *before, size_t count, const T &item) { return insert_by(before, [&] { return resize(size() + count, item); }); }
	T *insert(const T *before, std::initializer_list<T> items) { return insert(before, items.begin(), items.end()); }

	template <class It, detail::if_iterator<It> = true> T *insert(const T *before, It first, It stop)
	{
		// The standard forbids a range of the vector's own, but programs get away with it there.
		if constexpr (std::is_convertible_v<It, const T *>) {
			if (first != stop && !std::less<const T *>()(first, cbegin()) && std::less<const T *>()(first, cend())) {
				const vector copy(first, stop);

				return insert(before, copy.begin(), copy.end());
			}
		}
		return insert_by(before, [&] { return make_room_for(size(), first, stop) && append_all(first, stop); });
	}

	T *erase(const T *item) { return erase(item, item + 1); }

	T *erase(const T *first, const T *stop)
	{
		return remove(index_of(first), static_cast<size_t>(stop - first)) ? const_cast<T *>(first) : nullptr;
	}

	// It keeps its room, unless it is damaged. It is then replaced.
	bool clear()
	{
		oz_contents_ list;

		if (home() && (!peek(list, false) || !oz_contents_fit_(&list, 0, sizeof(T))))
			return reset();
		return remove(0, size());
	}

	bool reserve(size_t count)
	{
		if (oz_zone *zone = home())
			return detail::checked(!oz_list_reserve(zone, &raw_, count));
		own_heap<local>().reserve(count);
		return true;
	}

	bool resize(size_t count)
	{
		// Unless a T has values of its own to start with, zeros will do, and they touch no page.
		if constexpr (std::is_trivially_default_constructible_v<T>) {
			if (oz_zone *zone = home())
				return detail::checked(!oz_list_resize(zone, &raw_, count));
		}
		return resize_by(count, [&] { return append(); });
	}

	bool resize(size_t count, const T &item)
	{
		const T copy(item);

		return resize_by(count, [&] { return append(copy); });
	}

	bool shrink_to_fit()
	{
		if (oz_zone *zone = home())
			return detail::checked(!oz_list_shrink(zone, &raw_));
		own_heap<local>().shrink_to_fit();
		return true;
	}

	void swap(vector &other) { detail::mover::swap(*this, other); }
	friend void swap(vector &one, vector &other) { one.swap(other); }

	// A stable sort. In a zone it moves only bytes, so for elements that have containers it beats std::sort().
	template <class Less = std::less<>> bool sort(Less less = {})
	{
		oz::span<T> all = elements();
		std::vector<const T *> order;
		std::string sorted;

		if (!home())
			return std::stable_sort(all.begin(), all.end(), less), true;
		if (!can_move_from(0) || !will_overwrite(all.data(), all.size() * sizeof(T)))
			return false;
		for (const T &item : all)
			order.push_back(&item);
		std::stable_sort(order.begin(), order.end(), [&](const T *a, const T *b) { return less(*a, *b); });
		for (const T *item : order)
			sorted.append(reinterpret_cast<const char *>(item), sizeof(T));
		sorted.copy(reinterpret_cast<char *>(all.data()), sorted.size());
		return true;
	}

	friend bool operator==(const vector &a, const vector &b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }
	friend bool operator!=(const vector &a, const vector &b) { return !(a == b); }
	friend bool operator<(const vector &a, const vector &b) { return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end()); }
	friend bool operator>(const vector &a, const vector &b) { return b < a; }
	friend bool operator<=(const vector &a, const vector &b) { return !(b < a); }
	friend bool operator>=(const vector &a, const vector &b) { return !(a < b); }

private:
	friend detail::mover;

	bool reset() { return release<local>(); }
	size_t last() const { return std::max<size_t>(size(), 1) - 1; }
	size_t index_of(const T *item) const { return static_cast<size_t>(item - data()); }

	oz::span<T> elements() const
	{
		oz_contents_ list;

		if (OZ_UNLIKELY_(!peek(list, false) || !oz_contents_fit_(&list, 0, sizeof(T))))
			return elements_slowly();
		return { reinterpret_cast<T *>(list.items), list.count };
	}

	[[gnu::noinline]] oz::span<T> elements_slowly() const
	{
		alignas(16) static char no_elements;
		oz_zone *zone = home();
		size_t count = 0;
		void *first = zone ? oz_list_get(zone, &raw_, sizeof(T), &count) : &no_elements;

		if (!zone && heap<local>() && heap<local>()->data())
			return { reinterpret_cast<T *>(heap<local>()->data()), heap<local>()->size() };
		detail::checked(first);
		return { static_cast<T *>(first), count };
	}

	T &element(size_t index) const
	{
		oz::span<T> all = elements();

		return __builtin_expect(index < all.size(), 1) ? all[index] : no_element(all, index);
	}

	[[gnu::cold, gnu::noinline]] T &reach(size_t index)
	{
		detail::guard(this);
		return *detail::reach(std::addressof(element(index)), sizeof(T), this);
	}

	// Programs write &items[0] for data(), and go on from there to the other elements.
	[[gnu::cold, gnu::noinline]] T &reach_by_subscript(size_t index)
	{
		if (!index)
			span();
		return reach(index);
	}

	[[gnu::cold]] static T &no_element(oz::span<T> all, size_t index)
	{
		if (all.data())
			detail::fail_range(ERANGE, "a vector of " + std::to_string(all.size()) + " has no element " + std::to_string(index));
		return detail::need<T>(nullptr);
	}

	bool remove(size_t index, size_t count)
	{
		if (oz_zone *zone = home())
			return detail::checked(!oz_list_remove(zone, &raw_, index, count));
		if (index > size() || count > size() - index)
			return detail::fail(ERANGE, "a vector of " + std::to_string(size()) + " has no such elements to remove"), false;
		if constexpr (std::is_move_assignable_v<T>)
			std::move(begin() + index + count, end(), begin() + index);
		while (count--)
			heap<local>()->pop_back();
		return true;
	}

	// Room for @count, and if that takes new storage, for at least twice as many as there are.
	bool make_room(size_t count) { return count <= capacity() || reserve(count <= 2 * size() ? 2 * size() : count); }

	template <class It> bool make_room_for(size_t had, It first, It stop)
	{
		if constexpr (std::is_convertible_v<detail::category_of<It>, std::forward_iterator_tag>)
			return make_room(had + static_cast<size_t>(std::distance(first, stop)));
		else
			return true;
	}

	template <class It> bool append_all(It first, It stop)
	{
		for (; first != stop; ++first) {
			if (!append(*first))
				return false;
		}
		return true;
	}

	template <class Add> bool resize_by(size_t count, Add add)
	{
		detail::guard(this);
		size_t had = size();

		if (count <= had)
			return remove(count, had - count);
		return insert_by(cend(), [&] {
			bool has_worked = make_room(count);

			for (size_t i = had; has_worked && i < count; i++)
				has_worked = add();
			return has_worked;
		});
	}

	bool can_move_from(size_t index) const { return !home() || detail::checked(!oz_list_check_movable_(home(), &raw_, index)); }

	// New elements are made at the end, where a failure disturbs no others, and are then rotated into place.
	template <class Add> T *insert_by(const T *before, Add add)
	{
		size_t index = index_of(before), had = size();
		detail::undo undo([&] { size() > had && remove(had, size() - had); });

		if (index > had)
			return detail::fail(ERANGE, "cannot insert there: that is not in this vector"), nullptr;
		if ((index < had && !can_move_from(index)) || !add() ||
		    (index < had && !detail::log(this, cbegin() + index, (size() - index) * sizeof(T))))
			return nullptr;
		undo.dismiss();
		if (index < had && home()) {
			char *bytes = reinterpret_cast<char *>(elements().data());
			const std::string added(bytes + had * sizeof(T), (size() - had) * sizeof(T));

			std::memmove(bytes + index * sizeof(T) + added.size(), bytes + index * sizeof(T), (had - index) * sizeof(T));
			added.copy(bytes + index * sizeof(T), added.size());
		} else if constexpr (std::is_move_assignable_v<T>) {
			std::rotate(elements().begin() + index, elements().begin() + had, elements().end());
		}
		return elements().data() + index;
	}

	// An element that has containers has to be counted before it is made, for the library to find it.
	template <class... Args> [[gnu::always_inline]] T *append(Args &&...args)
	{
		oz_contents_ list;

		if constexpr (std::is_trivially_destructible_v<T>) {
			if (__builtin_expect(peek(list, true) && oz_contents_fit_(&list, 1, sizeof(T)), 1)) {
				void *added = std::memset(list.items + list.count * sizeof(T), 0, sizeof(T));

				if (!detail::construct<T>(added, std::forward<Args>(args)...))
					return nullptr;
				oz_set_word_(&list.block->head.count, list.count + 1);
				return static_cast<T *>(added);
			}
		}
		return append_slowly(std::forward<Args>(args)...);
	}

	template <class... Args> [[gnu::noinline]] T *append_slowly(Args &&...args)
	{
		if (!home())
			return reinterpret_cast<T *>(&own_heap<local>().emplace_back(detail::make<T>(std::forward<Args>(args)...)));
		detail::guard(this);
		if (size() < capacity() || !sizeof...(Args) || empty())
			return append_in_zone(std::forward<Args>(args)...);
		// Growing would move what the arguments may refer to.
		T item = detail::make<T>(std::forward<Args>(args)...);

		return append_in_zone(std::move(item));
	}

	template <class... Args> T *append_in_zone(Args &&...args)
	{
		oz_zone *zone = home();
		void *added = oz_list_append(zone, &raw_, nullptr, sizeof(T));

		detail::checked(added);
		return detail::construct_or_undo<T>(added, [&] { return oz_list_remove(zone, &raw_, size() - 1, 1); }, std::forward<Args>(args)...);
	}
};

} // namespace oz
// NOLINTEND(bugprone-sizeof-expression)

// The general std::swap() would go through a local, and so move the elements.
namespace std
{
template <class T> void swap(oz::vector<T> &one, oz::vector<T> &other) { one.swap(other); }
} // namespace std

#pragma pack(pop)

#endif // OBJZONE_CXX_VECTOR_HPP
