// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: errors, making values in place, and finding out where a value is.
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
#include <objzone/save.h>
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

namespace detail
{

// With exceptions off, this is how the caller of a constructor learns that it has failed.
inline thread_local unsigned int failures;

#ifdef __cpp_exceptions
#define OZ_THROWS_ true
#else
#define OZ_THROWS_ false
#endif

inline bool throws() { return OZ_THROWS_; }

// The linker keeps one copy of each inline function. If that were from a file with exceptions off, then
// a failure would be silent in those that expect a throw. So each file asks which copy it has got.
[[gnu::constructor]] static void refuse_mixed_exceptions()
{
	bool (*volatile linked)() = throws;

	if (linked() == OZ_THROWS_)
		return;
	std::fputs("objzone: some files that include <objzone.hpp> were built with -fno-exceptions and some without; "
		   "build them all the same way\n", stderr);
	std::abort();
}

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

// Where the standard library throws this, so do we.
[[gnu::cold]] inline void fail_range(int number, const std::string &message)
{
	oz_link_fail(number, message.c_str());
#ifdef __cpp_exceptions
	throw std::out_of_range(oz_last_error());
#else
	failures++;
#endif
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

inline void insist(bool has_worked) { need(has_worked ? &failures : nullptr); }

// Holds an exception back until the C library has returned, so that it can report the failure as its own.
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

// Arguments convert as they do in a call, although an aggregate can only be made with braces.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnarrowing"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

// Make a T in zeroed memory, so that its padding is the same in every process.
template <class T, class... Args> bool construct(void *at, Args &&...args)
{
	unsigned int before = std::is_scalar_v<T> ? 0 : failures;

	if constexpr (std::is_constructible_v<T, Args...>)
		new (at) T(std::forward<Args>(args)...);
	else
		new (at) T{ std::forward<Args>(args)... };
	return std::is_scalar_v<T> || failures == before;
}

// The same, as a local.
template <class T, class... Args> T make(Args &&...args)
{
	if constexpr (std::is_constructible_v<T, Args...>)
		return T(std::forward<Args>(args)...);
	else
		return T{ std::forward<Args>(args)... };
}

#pragma GCC diagnostic pop

// As construct(), but a failure takes back whatever made the place.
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

// The placement of the open zone that is mapped at an address, or nullptr.
inline const oz_placement_ *placement_of(const void *address) noexcept
{
	const oz_placement_ *placement = latest_placement.load(std::memory_order_acquire);

	if (__builtin_expect(is_within(placement, address) && __atomic_load_n(&placement->zone, __ATOMIC_RELAXED), 1))
		return placement;
	placement = oz_placement_of_(address);
	if (placement)
		latest_placement.store(placement, std::memory_order_release);
	return placement;
}

// Going on would store an empty value in place of the one meant, so with exceptions off this aborts.
[[gnu::cold, noreturn]] inline void fail_place(const char *what)
{
	fail(EFAULT, std::string("this ") + what + " is in no open zone: it is on the stack or from new, and not from make(); or is in a closed zone or a view; or was copied as bytes");
	insist(false);
	std::abort();
}

inline oz_zone *zone_of(const void *address, const char *what)
{
	const oz_placement_ *placement = placement_of(address);

	if (!placement)
		fail_place(what);
	return placement->zone;
}

// Until its thread has asked the library, this leads to a number that is not 0.
inline constexpr uint32_t count_not_asked = 1;
inline thread_local const uint32_t *transaction_count = &count_not_asked;

// As oz_tx_reach_().
[[gnu::cold, gnu::noinline]] inline int tell_transaction(const void *container, const void *bytes, size_t size)
{
	transaction_count = oz_tx_count_();
	const oz_placement_ *placement = *transaction_count ? placement_of(bytes ? bytes : container) : nullptr;

	return placement ? oz_tx_reach_(placement->zone, container, bytes, size) : 0;
}

[[gnu::cold, gnu::noinline]] inline bool log_slowly(const void *container, const void *bytes, size_t size)
{
	return checked(tell_transaction(container, bytes, size) >= 0);
}

// Have the thread's transaction, if it has one, log bytes that the program may write. See oz_tx_reach_().
[[gnu::always_inline]] inline bool log(const void *container, const void *bytes, size_t size)
{
	return __builtin_expect(!*transaction_count, 1) || log_slowly(container, bytes, size);
}

// The same for a pointer that is on its way to the program, which has no way to hear of a failure.
template <class T> [[gnu::always_inline]] inline T *reach(T *pointer, size_t size = 0, const void *container = nullptr)
{
	if constexpr (!std::is_const_v<T>) {
		if (__builtin_expect(*transaction_count != 0, 0))
			insist(log_slowly(container, pointer, size));
	}
	return pointer;
}

// Have it take the locks of a container that may be written, before that is searched.
[[gnu::always_inline]] inline void guard(const void *container) { insist(log(container, nullptr, 0)); }

// Whether to seek an object again, as the transaction has had to take a lock whose holder may have freed or renamed it.
inline bool is_to_seek_again(const void *object)
{
	int told = object && *transaction_count ? tell_transaction(nullptr, object, 0) : 0;

	insist(checked(told >= 0 || oz_errno == ESTALE));
	return told;
}

} // namespace detail

#ifdef __cpp_exceptions
// For a C function, as in throw_unless(!oz_trim(zone)). It takes only a bool, since some of them fail with 0 and others with -1.
inline void throw_unless(bool has_worked) { detail::checked(has_worked); }
template <class Result> void throw_unless(Result) = delete;
#endif

} // namespace oz

#pragma pack(pop)

#endif // OBJZONE_CXX_BASE_HPP
