// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: what oz::string, oz::vector and oz::map have in common.
//
// In a zone, a container is the C library's, and its word is a ref to its storage. A *local* is one
// anywhere else. Its word points to a standard container on the heap, so it needs no zone. Its
// constructor leaves a note with the library, by which it is told from bytes that only look like one.
#ifndef OBJZONE_CXX_CONTAINER_HPP
#define OBJZONE_CXX_CONTAINER_HPP

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <iterator>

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

// No pointer's note is like this, as no handle is 0.
inline constexpr uint64_t note_of_local = 1ULL << 32;

template <class Iterator> using category_of = typename std::iterator_traits<Iterator>::iterator_category;
template <class Iterator>
using if_iterator = std::enable_if_t<std::is_convertible_v<category_of<Iterator>, std::input_iterator_tag>, bool>;

template <class From, class To> using if_convertible = std::enable_if_t<std::is_convertible_v<From, To>, bool>;

// Have @change give @to another value, and if that fails, give it back the one that it had.
template <class T, class Change> bool whole_or_not_at_all(T &to, Change change)
{
	unsigned int before = failures;
	const T backup(to);
	std::exception_ptr thrown;

	if (catching(thrown, change) && failures == before)
		return true;
	int number = oz_errno;
	std::string message = oz_last_error();

	to = backup;
	oz_link_fail(number, message.c_str());
	if (thrown)
		std::rethrow_exception(thrown);
	return false;
}

// Whether the zone's containers can be changed with no word to the library.
[[gnu::always_inline]] inline bool is_plain(const oz_placement_ *placement) noexcept
{
	const uint32_t *busy = __atomic_load_n(&placement->busy, __ATOMIC_RELAXED);

	return !(oz_once_(busy) | oz_once_(busy + 1));
}

template <class Raw, uint32_t kind> class container {
public:
	// For the C functions, which take only a container that is in a zone.
	Raw *raw() noexcept { return &raw_; }
	const Raw *raw() const noexcept { return &raw_; }

	container &operator=(const container &) = delete;

protected:
	Raw raw_{};

	container()
	{
		if (!placement_of(this))
			need(checked(oz_note_of_(this, 1)) ? oz_note_of_(this, 1) : nullptr) = note_of_local;
	}

	container(const container &) = delete;
	~container() = default;

	// Its zone, or nullptr for a local. This does not read the container, whose zone may have closed.
	oz_zone *home() const
	{
		const oz_placement_ *placement = placement_of(this);

		if (__builtin_expect(placement != nullptr, 1))
			return placement->zone;
		if (!note())
			fail_place("container");
		return nullptr;
	}

	// What a local has on the heap, or nullptr if it has never had anything.
	template <class Local> Local *heap() const noexcept
	{
		return reinterpret_cast<Local *>(static_cast<uintptr_t>(raw_.storage));
	}

	template <class Local> Local &own_heap()
	{
		if (!raw_.storage)
			raw_.storage = reinterpret_cast<uintptr_t>(new Local());
		return *heap<Local>();
	}

	// Free all that it has. This works on a damaged one too.
	template <class Local> bool release()
	{
		if (oz_zone *zone = home())
			return checked(!oz_assign(zone, kind, &raw_, nullptr));
		delete heap<Local>();
		raw_.storage = 0;
		return true;
	}

	// For a destructor. One runs in a zone only when a constructor throws, or the program calls it.
	template <class Local> void end() noexcept
	{
		if (const oz_placement_ *placement = placement_of(this)) {
			int number = oz_errno;

			if (raw_.storage)
				oz_assign(placement->zone, kind, &raw_, nullptr);
			oz_errno = number;
		} else if (uint64_t *its = note()) {
			*its = 0;
			delete heap<Local>();
		}
	}

	// Whether the two can exchange their contents, which then stay where they are.
	bool is_beside(const container &other) const { return home() == other.home(); }

	// Whether @other is in a zone, and that is not this one's.
	bool is_foreign(const container &other) const { return home() && other.home() && !is_beside(other); }

	bool exchange(container &other)
	{
		if (oz_zone *zone = home())
			return checked(!oz_exchange(zone, kind, &raw_, &other.raw_));
		std::swap(raw_.storage, other.raw_.storage);
		return true;
	}

	// For a container in a zone, some of whose elements are about to be overwritten.
	bool will_overwrite(const void *bytes, size_t size)
	{
		return checked(!oz_container_check_(home(), kind, &raw_)) && (!size || log(this, bytes, size));
	}

	// A move from a zone that cannot be written is a copy.
	bool is_writable() const { return !home() || !(oz_flags(home()) & OZ_RDONLY); }

	// The commonest operations cost less than a call, so they find the contents themselves. After
	// false they take the slow way, which handles all that is odd, an empty container included.
	[[gnu::always_inline]] bool peek(oz_contents_ &contents, bool to_write) const noexcept
	{
		return peek(latest_placement.load(std::memory_order_acquire), contents, to_write);
	}

	[[gnu::always_inline]] bool peek(const oz_placement_ *placement, oz_contents_ &contents, bool to_write) const noexcept
	{
		if (OZ_UNLIKELY_(!is_within(placement, this)))
			return false;
		if (OZ_UNLIKELY_(to_write ? !is_plain(placement) : !__atomic_load_n(&placement->zone, __ATOMIC_RELAXED)))
			return false;
		return oz_contents_open_(placement->base, placement->size, raw_.storage, kind, &contents) &&
		       (!to_write || oz_is_own_(placement->base, &contents, this));
	}

private:
	uint64_t *note() const noexcept
	{
		uint64_t *its = oz_note_of_(this, 0);

		return its && *its == note_of_local ? its : nullptr;
	}
};

// How any of the three is moved or swapped, given that it can be copied.
struct mover {
	template <class Container> static void move(Container &to, Container &from)
	{
		if (&to == &from)
			return;
		if (to.is_beside(from))
			return insist(to.reset() && to.exchange(from));
		to = std::as_const(from);
		insist(!from.is_writable() || from.reset());
	}

	template <class Container> static void swap(Container &one, Container &other)
	{
		if (one.is_beside(other))
			return insist(one.exchange(other));
		Container copy(std::as_const(one));

		one = std::as_const(other);
		other = std::move(copy);
	}
};

} // namespace detail
} // namespace oz

#pragma pack(pop)

#endif // OBJZONE_CXX_CONTAINER_HPP
