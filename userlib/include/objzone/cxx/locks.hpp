// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: guards for mutexes and transactions.
#ifndef OBJZONE_CXX_LOCKS_HPP
#define OBJZONE_CXX_LOCKS_HPP

#include <objzone/cxx/kinds.hpp>

#pragma pack(push, 16)

namespace oz
{

// Holds an oz_mutex for its scope. Unlike a failure, running out of time throws nothing: ask owns_lock().
class lock_guard {
public:
	explicit lock_guard(oz_mutex &mutex, int timeout_ms = -1) : zone_(detail::zone_of(&mutex, "mutex")), mutex_(&mutex)
	{
		result_ = oz_mutex_lock(zone_, mutex_, timeout_ms);
		detail::checked(result_ >= 0 || oz_errno == ETIMEDOUT);
	}

	lock_guard(const lock_guard &) = delete;
	lock_guard &operator=(const lock_guard &) = delete;
	~lock_guard() { unlock(); }

	bool owns_lock() const noexcept { return result_ >= 0; }
	explicit operator bool() const noexcept { return owns_lock(); }

	// Whether the last holder died, and so may have left what the mutex guards half changed.
	bool holder_died() const noexcept { return result_ == OZ_HOLDER_DIED; }

	// As oz_mutex_exempt(): saves do not wait for a mutex that is held for good.
	bool exempt()
	{
		// The library would take another guard of this client for the holder.
		if (!owns_lock())
			detail::fail(EPERM, "this oz::lock_guard does not hold its mutex");
		return owns_lock() && detail::checked(!oz_mutex_exempt(zone_, mutex_));
	}

	void unlock() noexcept
	{
		if (std::exchange(result_, -1) >= 0)
			oz_mutex_unlock(zone_, mutex_);
	}

private:
	oz_zone *zone_;
	oz_mutex *mutex_;
	int result_;
};

// Holds an oz_txlock for its scope, and rolls back unless it is committed. The thread's make(),
// destroy() and changes to containers are part of it; any other write needs touch() first.
class transaction {
public:
	// Running out of time is a failure too, since going on would write without the lock.
	explicit transaction(oz_txlock &lock, int timeout_ms = -1) : raw_(oz_tx_begin(detail::zone_of(&lock, "lock"), &lock, timeout_ms))
	{
		detail::checked(raw_);
	}

	transaction(const transaction &) = delete;
	transaction &operator=(const transaction &) = delete;
	~transaction() { abort(); }

	// For the C functions. It is nullptr once this has ended, or if it failed to begin.
	operator oz_tx *() const noexcept { return raw_; }

	// As in "tx.touch(hero->gold) -= price". With exceptions off, use oz_tx_touch() to survive a failure.
	template <class T> T &touch(T &value) const
	{
		static_assert(!detail::is_collection<T>, "objzone: this would not cover the elements: touch each one that is written");
		return detail::need(is_open() && detail::checked(!oz_tx_touch(raw_, &value, sizeof(T))) ? &value : nullptr);
	}

	bool commit() { return is_open() && detail::checked(!oz_tx_commit(std::exchange(raw_, nullptr))); }
	void abort() noexcept { oz_tx_abort(std::exchange(raw_, nullptr)); }

private:
	oz_tx *raw_;

	bool is_open() const
	{
		if (!raw_)
			detail::fail(EINVAL, "this oz::transaction has ended, or did not begin");
		return raw_;
	}
};

} // namespace oz

#pragma pack(pop)

#endif // OBJZONE_CXX_LOCKS_HPP
