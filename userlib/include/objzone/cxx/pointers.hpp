// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: oz::ptr, oz::ref and oz::handle.
//
// A pointer in a zone finds that zone by its own address. One anywhere else has a note beside it in
// the library, which says which zone it is for. So every copy has to pass through this code.
#ifndef OBJZONE_CXX_POINTERS_HPP
#define OBJZONE_CXX_POINTERS_HPP

#include <functional>
#include <memory>

#include <objzone/cxx/base.hpp>

#pragma pack(push, 16)

namespace oz
{

class zone;

namespace detail
{

// The kind of a handle or a ref of a T, as text; and whether an object begins with a T. They are in kinds.hpp.
template <class T> std::string link_kind(const char *word);
template <class T> bool can_be(oz_zone *zone, oz_handle object);

// A handle or a ref, and the serial of the placement that it is for, which is 0 if that is not known.
struct link {
	uint64_t bits;
	uint32_t serial;
};

// The note has the handle too, so one that an earlier local has left is not believed.
inline link link_at(const void *holder, uint64_t bits) noexcept
{
	const oz_placement_ *placement = bits ? placement_of(holder) : nullptr;
	const uint64_t *note = bits && !placement ? oz_note_of_(holder, 0) : nullptr;

	if (note && static_cast<oz_handle>(*note) == static_cast<oz_handle>(bits))
		return { bits, static_cast<uint32_t>(*note >> 32) };
	return { bits, placement ? placement->serial : 0 };
}

inline link link_to(const void *object)
{
	const oz_placement_ *placement = object ? placement_of(object) : nullptr;

	if (object && !placement)
		fail_place("object");
	return { placement ? oz_handle_of(placement->zone, object) : 0, placement ? placement->serial : 0 };
}

inline oz_zone *zone_for(link its)
{
	const oz_placement_ *placement = latest_placement.load(std::memory_order_acquire);
	oz_zone *zone = __atomic_load_n(&placement->zone, __ATOMIC_RELAXED);

	if (!zone || placement->serial != its.serial)
		zone = oz_zone_of_serial_(its.serial);
	if (!zone)
		fail_place(its.serial ? "pointer's object" : "pointer");
	return zone;
}

// What a pointer at @holder is to hold. After a failure that it cannot throw, this aborts.
[[gnu::noinline]] inline uint64_t settle_slowly(const void *holder, link given, std::string (*kind)())
{
	const oz_placement_ *home = placement_of(holder);
	uint64_t *note = home ? nullptr : oz_note_of_(holder, 1);

	if (note)
		*note = static_cast<uint64_t>(given.serial) << 32 | static_cast<oz_handle>(given.bits);
	else if (!home)
		insist(checked(false));
	else if (home->serial != given.serial)
		insist(checked(!oz_translate(home->zone, zone_for(given), kind().c_str(), &given.bits)));
	return given.bits;
}

inline uint64_t settle(const void *holder, link given, std::string (*kind)())
{
	const oz_placement_ *latest = latest_placement.load(std::memory_order_acquire);

	if (!given.bits || __builtin_expect(is_within(latest, holder) && latest->serial == given.serial &&
					    __atomic_load_n(&latest->zone, __ATOMIC_RELAXED), 1))
		return given.bits;
	return settle_slowly(holder, given, kind);
}

inline void *follow(oz_zone *zone, oz_handle handle)
{
	void *object = zone ? oz_ptr(zone, handle) : nullptr;

	checked(object || !handle);
	return object;
}

inline void *follow(const void *holder, oz_handle handle)
{
	const oz_placement_ *latest = latest_placement.load(std::memory_order_acquire);

	if (__builtin_expect(is_within(latest, holder) && handle - 1 < latest->size &&
			     __atomic_load_n(&latest->zone, __ATOMIC_RELAXED), 1))
		return latest->base + (handle - 1);
	return handle ? follow(zone_for(link_at(holder, handle)), handle) : nullptr;
}

template <class From, class To> using if_converts = std::enable_if_t<std::is_convertible_v<From *, To *>, bool>;

template <class Derived, class Base>
using if_derived = std::enable_if_t<!std::is_convertible_v<Base *, Derived *> && std::is_convertible_v<Derived *, const Base *>, bool>;

} // namespace detail

template <class T> class ref;

// A handle of a T, which works as a T * does, in a zone or out of one.
template <class T> class ptr {
public:
	using element_type = T;

	ptr() noexcept = default;
	ptr(std::nullptr_t) noexcept {}
	ptr(T *object) { take(detail::link_to(object)); }
	ptr(const ptr &other) { take(detail::link_at(&other, other.handle_)); }
	template <class U, detail::if_converts<U, T> = true> ptr(const ptr<U> &other) : ptr(other.peek()) {}
	template <class U, detail::if_converts<U, T> = true> ptr(const ref<U> &other) : ptr(other.peek()) {}

	// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it reads all before it writes
	ptr &operator=(const ptr &other) { return take(detail::link_at(&other, other.handle_)); }
	ptr &operator=(T *object) { return take(detail::link_to(object)); }
	template <class U, detail::if_converts<U, T> = true> ptr &operator=(const ptr<U> &other) { return *this = other.peek(); }
	template <class U, detail::if_converts<U, T> = true> ptr &operator=(const ref<U> &other) { return *this = other.peek(); }

	oz_handle handle() const noexcept { return handle_; }
	T *get() const { return detail::reach(peek()); }
	operator T *() const { return get(); }
	template <class U, detail::if_derived<U, T> = true> explicit operator U *() const { return static_cast<U *>(get()); }
	explicit operator bool() const noexcept { return handle_; }
	T *operator->() const { return &**this; }

	std::add_lvalue_reference_t<T> operator*() const
	{
		if (!handle_)
			detail::fail(EFAULT, "cannot follow a null oz::ptr");
		return *detail::reach(std::addressof(detail::need(peek())), sizeof(T));
	}

	// As templates, these leave comparisons with a T * to the conversion above.
	template <class U> bool operator==(const ptr<U> &other) const noexcept { return handle_ == other.handle(); }
	template <class U> bool operator!=(const ptr<U> &other) const noexcept { return handle_ != other.handle(); }
	template <class U> bool operator<(const ptr<U> &other) const noexcept { return handle_ < other.handle(); }

private:
	template <class> friend class ptr;
	template <class> friend class ref;
	oz_handle handle_ = 0;

	T *peek() const { return static_cast<T *>(detail::follow(this, handle_)); }
	static std::string kind() { return detail::link_kind<T>("handle"); }

	ptr &take(detail::link given)
	{
		handle_ = static_cast<oz_handle>(detail::settle(this, given, kind));
		return *this;
	}
};

// The same for a whole object, which it notices has been freed: get() then gives nullptr.
template <class T> class ref {
public:
	using element_type = T;

	ref() noexcept = default;
	ref(std::nullptr_t) noexcept {}
	ref(T *object) { *this = object; }
	ref(const ref &other) { take(detail::link_at(&other, other.ref_)); }
	template <class U, detail::if_converts<U, T> = true> ref(const ptr<U> &other) : ref(other.peek()) {}
	template <class U, detail::if_converts<U, T> = true> ref(const ref<U> &other) : ref(other.peek()) {}

	// NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it reads all before it writes
	ref &operator=(const ref &other) { return take(detail::link_at(&other, other.ref_)); }
	template <class U, detail::if_converts<U, T> = true> ref &operator=(const ptr<U> &other) { return *this = other.peek(); }
	template <class U, detail::if_converts<U, T> = true> ref &operator=(const ref<U> &other) { return *this = other.peek(); }

	ref &operator=(T *object)
	{
		detail::link given = detail::link_to(object);

		if (object) {
			given.bits = oz_ref_of(detail::zone_for(given), static_cast<oz_handle>(given.bits));
			detail::insist(detail::checked(given.bits));
		}
		return take(given);
	}

	oz_ref raw() const noexcept { return ref_; }
	T *get() const { return reached(ref_ ? detail::zone_for(detail::link_at(this, ref_)) : nullptr); }
	operator T *() const { return get(); }
	template <class U, detail::if_derived<U, T> = true> explicit operator U *() const { return static_cast<U *>(get()); }
	explicit operator bool() const { return peek(); }
	T *operator->() const { return &**this; }

	std::add_lvalue_reference_t<T> operator*() const
	{
		T *object = peek();

		if (!object)
			detail::fail(ESTALE, ref_ ? "cannot follow an oz::ref: its object has been freed" : "cannot follow a null oz::ref");
		return *detail::reach(std::addressof(detail::need(object)), sizeof(T));
	}

	template <class U> bool operator==(const ref<U> &other) const noexcept { return ref_ == other.raw(); }
	template <class U> bool operator!=(const ref<U> &other) const noexcept { return ref_ != other.raw(); }
	template <class U> bool operator<(const ref<U> &other) const noexcept { return ref_ < other.raw(); }

private:
	friend class zone;
	template <class> friend class ptr;
	template <class> friend class ref;
	alignas(8) uint64_t ref_ = 0;

	static std::string kind() { return detail::link_kind<T>("ref"); }

	T *peek() const { return ref_ ? in(detail::zone_for(detail::link_at(this, ref_))) : nullptr; }

	// A restore replaces the refs that are in the zone. Any other may since have come to stand for another type.
	T *in(oz_zone *zone) const
	{
		oz_handle object = ref_ ? oz_ref_handle(zone, ref_) : 0;

		if (object && !detail::placement_of(this) && oz_restore_count(zone, 0) && !detail::can_be<T>(zone, object))
			return nullptr;
		return object ? static_cast<T *>(oz_ptr(zone, object)) : nullptr;
	}

	T *reached(oz_zone *zone) const
	{
		T *object = in(zone);

		while (!std::is_const_v<T> && detail::is_to_seek_again(object))
			object = in(zone);
		return object;
	}

	ref &take(detail::link given)
	{
		ref_ = detail::settle(this, given, kind);
		return *this;
	}
};

// For a union or a std::atomic, which cannot hold an oz::ptr. It is a plain number, whose copies
// nobody sees. So only zone::get() follows it, and keeping it in its own zone is up to the program.
template <class T> class handle {
public:
	handle() noexcept = default;
	handle(std::nullptr_t) noexcept : raw_(0) {}
	handle(T *object) : raw_(static_cast<oz_handle>(detail::link_to(object).bits)) {}

	oz_handle raw() const noexcept { return raw_; }
	explicit operator bool() const noexcept { return raw_; }
	friend bool operator==(handle one, handle other) noexcept { return one.raw_ == other.raw_; }
	friend bool operator!=(handle one, handle other) noexcept { return one.raw_ != other.raw_; }

private:
	oz_handle raw_;
};

} // namespace oz

template <class T> struct std::hash<oz::ptr<T>> {
	size_t operator()(const oz::ptr<T> &pointer) const noexcept { return std::hash<oz_handle>()(pointer.handle()); }
};

template <class T> struct std::hash<oz::ref<T>> {
	size_t operator()(const oz::ref<T> &reference) const noexcept { return std::hash<uint64_t>()(reference.raw()); }
};

#pragma pack(pop)

#endif // OBJZONE_CXX_POINTERS_HPP
