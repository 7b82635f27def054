// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: errors, finding a zone from an address, and pointers.
#ifndef OBJZONE_CXX_BASE_HPP
#define OBJZONE_CXX_BASE_HPP

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <objzone/container.h>
#include <objzone/runtime.h>
#include <objzone/tx.h>

#pragma pack(push, 16)

namespace oz
{

// what() is the sentence of oz_last_error(), and code() the errno.
class error : public std::runtime_error {
public:
	error(int number, const char *message) : std::runtime_error(message), code_(number) {}

	int code() const noexcept { return code_; }

private:
	int code_;
};

class string;

namespace detail
{

// With exceptions off, this is how the caller of a constructor learns that it has failed.
inline thread_local unsigned int failures;

[[gnu::cold, gnu::noinline]] inline void fail()
{
#ifdef __cpp_exceptions
	int number = oz_errno;

	throw error(number, oz_last_error());
#else
	failures++;
#endif
}

[[gnu::cold]] inline void fail(int number, const std::string &message)
{
	oz_link_fail(number, message.c_str());
	fail();
}

// Whether a call has worked, given that it left a message if not.
template <class Result> bool checked(Result result)
{
	if (__builtin_expect(!result, 0))
		fail();
	return static_cast<bool>(result);
}

// For what has no way to return a failure, which has been recorded already.
template <class T> T &need(T *pointer)
{
	if (__builtin_expect(!pointer, 0)) {
		std::fprintf(stderr, "objzone: %s\n", oz_last_error());
		std::abort();
	}
	return *pointer;
}

// An exception must not pass through the C library, which would then not clean up.
template <class Work> bool catching([[maybe_unused]] std::exception_ptr &thrown, Work work)
{
#ifdef __cpp_exceptions
	try {
		return work();
	} catch (...) {
		thrown = std::current_exception();
		// What is not a C++ exception is the thread's cancellation, which has to go on.
		if (!thrown)
			throw;
		return false;
	}
#else
	return work();
#endif
}

// Takes back half-done work at the end of its scope, and keeps the errno of what went wrong.
template <class Work> class undo {
public:
	explicit undo(Work work) : work_(work) {}
	undo(const undo &) = delete;
	undo &operator=(const undo &) = delete;

	~undo()
	{
		if (!is_dismissed_) {
			int number = oz_errno;

			work_();
			oz_errno = number;
		}
	}

	void dismiss() noexcept { is_dismissed_ = true; }

private:
	Work work_;
	bool is_dismissed_ = false;
};

// An oz::string cannot be copied, so as an argument it is passed on as its text.
template <class Arg> inline constexpr bool is_string = std::is_same_v<std::decay_t<Arg>, string>;
template <class Arg> using passed = std::conditional_t<is_string<Arg>, std::string_view, Arg &&>;
template <class Arg> using copied = std::conditional_t<is_string<Arg>, std::string_view, std::decay_t<const Arg>>;

// Arguments convert as they do in a call, although an aggregate can only be made with braces.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnarrowing"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

// Make a T in zeroed memory, so that its padding is the same in every process.
template <class T, class... Args> bool construct(void *at, Args &&...args)
{
	unsigned int before = failures;

	if constexpr (std::is_constructible_v<T, passed<Args>...> && sizeof...(Args) != 0)
		new (at) T(static_cast<passed<Args>>(args)...);
	else
		new (at) T{ static_cast<passed<Args>>(args)... };
	return failures == before;
}

#pragma GCC diagnostic pop

// The same, but a failure takes back whatever made the place.
template <class T, class Undo, class... Args> T *construct_or_undo(void *at, Undo take_back, Args &&...args)
{
	undo guard([&] { at && take_back(); });

	if (!at || !construct<T>(at, std::forward<Args>(args)...))
		return nullptr;
	guard.dismiss();
	return static_cast<T *>(at);
}

inline const oz_placement_ nowhere{};
inline std::atomic<const oz_placement_ *> latest_placement{ &nowhere };

inline bool is_within(const oz_placement_ *placement, const void *address) noexcept
{
	return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(placement->base) < placement->size;
}

// The zone that is mapped at an address; or nullptr, which is a failure only if it @is_needed.
inline oz_zone *zone_of(const void *address, bool is_needed = true)
{
	const oz_placement_ *placement = latest_placement.load(std::memory_order_acquire);
	oz_zone *zone = is_within(placement, address) ? __atomic_load_n(&placement->zone, __ATOMIC_RELAXED) : nullptr;

	if (__builtin_expect(zone != nullptr, 1))
		return zone;
	placement = oz_placement_of_(address);
	if (placement)
		latest_placement.store(placement, std::memory_order_release);
	if (placement || !is_needed)
		return placement ? placement->zone : nullptr;
	fail(EFAULT, "this container, lock or pointer is a temporary or a local, or is in a view or a closed zone: make "
		     "elements in place, as with emplace_back(), and keep a pointer as a T * or follow it with oz::zone::get()");
	// That is a bug in the program, and going on would store an empty value in place of the one meant.
	return &need<oz_zone>(nullptr);
}

// The handle of @target, for a pointer at @holder. It is 0 for nullptr, and after a failure.
inline oz_handle handle_for(const void *holder, const void *target)
{
	oz_zone *zone = target ? zone_of(target) : nullptr;

	if (zone && !oz_handle_of(zone, holder) && zone_of(holder, false)) {
		fail(EXDEV, "a pointer in one zone cannot lead to an object in another");
		return 0;
	}
	return zone ? oz_handle_of(zone, target) : 0;
}

} // namespace detail

#ifdef __cpp_exceptions
// For a C function, as in throw_unless(!oz_trim(zone)). It takes only a bool, since some of them fail with 0 and others with -1.
inline void throw_unless(bool has_worked) { detail::checked(has_worked); }
template <class Result> void throw_unless(Result) = delete;
#endif

// A handle of a T, as a field. It can be copied anywhere, but followed only where it is in its zone.
template <class T> class ptr {
public:
	ptr() noexcept = default;
	ptr(std::nullptr_t) noexcept {}
	ptr(T *object) : handle_(detail::handle_for(this, object)) {}

	// Assigning through a temporary would not notice an object of another zone.
	ptr &operator=(T *object)
	{
		handle_ = detail::handle_for(this, object);
		return detail::need(handle_ || !object ? this : nullptr);
	}

	oz_handle handle() const noexcept { return handle_; }
	T *get() const { return handle_ ? in(detail::zone_of(this)) : nullptr; }
	operator T *() const { return get(); }
	explicit operator bool() const noexcept { return handle_; }
	T *operator->() const { return &**this; }

	std::add_lvalue_reference_t<T> operator*() const
	{
		if (!handle_)
			detail::fail(EFAULT, "cannot follow a null oz::ptr");
		return detail::need(get());
	}

	// As a template, this leaves comparisons with a T * to the conversion above.
	template <class U> bool operator==(const ptr<U> &other) const noexcept { return handle_ == other.handle(); }
	template <class U> bool operator!=(const ptr<U> &other) const noexcept { return handle_ != other.handle(); }
	template <class U> bool operator<(const ptr<U> &other) const noexcept { return handle_ < other.handle(); }

private:
	friend class zone;
	oz_handle handle_ = 0;

	T *in(oz_zone *zone) const
	{
		void *object = zone ? oz_ptr(zone, handle_) : nullptr;

		detail::checked(object || !handle_);
		return static_cast<T *>(object);
	}
};

// The same for a whole object, which it notices has been freed: get() then gives nullptr.
template <class T> class ref {
public:
	ref() noexcept = default;
	ref(std::nullptr_t) noexcept {}
	ref(T *object) { *this = object; }

	ref &operator=(T *object)
	{
		oz_handle handle = detail::handle_for(this, object);
		oz_ref made = handle ? oz_ref_of(detail::zone_of(object), handle) : 0;

		detail::checked(made || !handle);
		ref_ = made;
		return detail::need(made || !object ? this : nullptr);
	}

	oz_ref raw() const noexcept { return ref_; }
	T *get() const { return ref_ ? in(detail::zone_of(this)) : nullptr; }
	operator T *() const { return get(); }
	explicit operator bool() const { return get(); }
	T *operator->() const { return &**this; }

	std::add_lvalue_reference_t<T> operator*() const
	{
		T *object = get();

		if (!object)
			detail::fail(ESTALE, ref_ ? "cannot follow an oz::ref: its object has been freed" : "cannot follow a null oz::ref");
		return detail::need(object);
	}

	template <class U> bool operator==(const ref<U> &other) const noexcept { return ref_ == other.raw(); }
	template <class U> bool operator!=(const ref<U> &other) const noexcept { return ref_ != other.raw(); }

private:
	friend class zone;
	alignas(8) uint64_t ref_ = 0;

	T *in(oz_zone *zone) const { return zone && ref_ ? static_cast<T *>(oz_ptr(zone, oz_ref_handle(zone, ref_))) : nullptr; }
};

} // namespace oz

#pragma pack(pop)

#endif // OBJZONE_CXX_BASE_HPP
