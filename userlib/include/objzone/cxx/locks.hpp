// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: guards for mutexes and transactions.
#ifndef OBJZONE_CXX_LOCKS_HPP
#define OBJZONE_CXX_LOCKS_HPP

#include <objzone/cxx/kinds.hpp>

#pragma pack(push, 16)

namespace oz
{

// Holds an oz_mutex for its scope, which never runs without it. A timeout is a failure, and with exceptions off, any aborts.
class lock_guard {
public:
	// A dead holder is a failure too, EOWNERDEAD, and is one for each later guard until some guard repairs.
	explicit lock_guard(oz_mutex &mutex, int timeout_ms = -1) : lock_guard(mutex, refuse, timeout_ms) {}

	// If the last holder died, and so may have left what the mutex guards half changed, this first calls repair().
	template <class Repair, class = std::enable_if_t<std::is_invocable_v<Repair &>>>
	lock_guard(oz_mutex &mutex, Repair repair, int timeout_ms = -1)
		: zone_(detail::zone_of(&mutex, "mutex")), mutex_(&mutex), result_(oz_mutex_lock(zone_, mutex_, timeout_ms))
	{
		detail::insist(detail::checked(result_ >= 0));
		if (holder_died()) {
			detail::undo keep_the_news([&] { oz_mutex_abandon(zone_, mutex_); });

			repair();
			keep_the_news.dismiss();
		}
	}

	lock_guard(const lock_guard &) = delete;
	lock_guard &operator=(const lock_guard &) = delete;
	~lock_guard() { unlock(); }

	bool owns_lock() const noexcept { return result_ >= 0; }
	explicit operator bool() const noexcept { return owns_lock(); }

	// Whether it has had to repair.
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

	static void refuse()
	{
		detail::fail(EOWNERDEAD, "the mutex's last holder died, so what it guards may be half changed: give its oz::lock_guard a function that repairs");
		detail::insist(false);
	}
};

// Holds an oz_txlock for its scope, and rolls back unless it is committed. It logs the lock's object, and
// whatever else the thread reaches through this library for writing. A timeout is a failure.
class transaction {
public:
	explicit transaction(oz_txlock &lock, int timeout_ms = -1) : raw_(oz_tx_begin_reaching_(detail::zone_of(&lock, "lock"), &lock, timeout_ms))
	{
		detail::insist(detail::checked(raw_));
	}

	transaction(const transaction &) = delete;
	transaction &operator=(const transaction &) = delete;
	~transaction() { abort(); }

	// For the C functions. It is nullptr once this has ended.
	operator oz_tx *() const noexcept { return raw_; }

	// For a raw pointer from before the transaction, as in "tx.touch(hero->gold) -= price".
	// With exceptions off, use oz_tx_touch() to survive a failure.
	template <class T> T &touch(T &value) const
	{
		static_assert(!detail::is_collection<T>, "objzone: this would not cover the elements: touch each one that is written");
		return detail::need(is_open() && detail::checked(!oz_tx_touch(raw_, &value, sizeof(T))) ? &value : nullptr);
	}

	bool commit()
	{
		if (!is_open())
			return false;
		bool has_worked = !oz_tx_commit(raw_);

		// Another thread's try leaves it open.
		if (has_worked || oz_errno != EPERM)
			raw_ = nullptr;
		return detail::checked(has_worked);
	}

	void abort() noexcept { oz_tx_abort(std::exchange(raw_, nullptr)); }

private:
	oz_tx *raw_;

	bool is_open() const
	{
		if (!raw_)
			detail::fail(EINVAL, "this oz::transaction has ended");
		return raw_;
	}
};

// Makes what a worker thread does in its scope a part of another thread's transaction.
class join_guard {
public:
	explicit join_guard(oz_tx *tx) : raw_(tx) { detail::insist(detail::checked(!oz_tx_join(tx))); }
	join_guard(const join_guard &) = delete;
	join_guard &operator=(const join_guard &) = delete;
	~join_guard() { oz_tx_leave(raw_); }

private:
	oz_tx *raw_;
};

} // namespace oz

#pragma pack(pop)

#endif // OBJZONE_CXX_LOCKS_HPP
