// SPDX-License-Identifier: MIT
// objzone for C++17: zones, pointers, containers, locks and transactions over the C library's own bytes.
//
//	struct Guild { oz::string motto; oz::vector<int32_t> ranks; oz::map<oz::string, int32_t> dues; };
//	OZ_DESCRIBE(Guild, "guild", motto, ranks, dues)
//
//	oz::zone zone("world", 0, OZ_CREATE);
//	Guild *guild = zone.find_or_make<Guild>("smiths");
//	guild->dues["Ulf"] += 3;
//
// A failure throws oz::error. With exceptions off, it gives false, nullptr or an empty range, and
// oz_last_error() has the cause. What has to return a reference then aborts, as an assignment does,
// and so does the use of a container or a pointer that is in no zone.
#ifndef OBJZONE_HPP
#define OBJZONE_HPP

#include <objzone/arena.h>
#include <objzone/cxx/containers.hpp>
#include <objzone/cxx/describe.hpp>
#include <objzone/name.h>
#include <objzone/save.h>

#pragma pack(push, 16)

namespace oz
{

// A client of a zone, which closes with this. It converts to oz_zone *, for the C functions.
class zone {
public:
	zone() noexcept = default;

	// As oz_open().
	explicit zone(const char *name, uint64_t size = 0, unsigned int flags = 0) : zone(adopt(oz_open(name, size, flags))) {}

	zone(zone &&other) noexcept { swap(other); }
	zone &operator=(zone &&other) noexcept { return zone(std::move(other)).swap(*this), *this; }
	~zone() { oz_close(is_ours_ ? raw_ : nullptr); }

	// As oz_load_with().
	static zone load(const char *path, const char *name, unsigned int flags = 0, const oz_load_options &options = {})
	{
		return adopt(oz_load_with(path, name, flags, &options));
	}

	// Take over the result of oz_open_fd(), oz_save_open() or the like. NULL is their failure.
	static zone adopt(oz_zone *raw)
	{
		zone result = detail::checked(raw) ? borrow(raw) : zone();

		result.is_ours_ = true;
		return result;
	}

	// Use a client that is closed by someone else, such as those that a hook of a load is given.
	static zone borrow(oz_zone *raw) noexcept
	{
		// A counter in this header would start again in each plug-in.
		const oz_placement_ *placement = raw ? oz_placement_of_(reinterpret_cast<oz_mapping *>(raw)->base) : nullptr;
		zone result;

		result.raw_ = raw;
		result.identity_ = placement ? static_cast<uint64_t>(placement->serial) << 16 : 0;
		return result;
	}

	bool save(const char *path) const { return is_open() && detail::checked(!oz_save(raw_, path)); }

	// The same, with up to OZ_LABEL_MAX bytes for read_label().
	bool save(const char *path, std::string_view label) const
	{
		oz_save_options options{};

		options.label = label.data();
		options.label_size = label.size();
		return is_open() && detail::checked(!oz_save_with(raw_, path, &options));
	}

	zone snapshot() const { return is_open() ? adopt(oz_snapshot(raw_)) : zone(); }

	operator oz_zone *() const noexcept { return raw_; }

	// Register T, and the types that it holds or points to, or confirm them.
	template <class T> oz_type type() const
	{
		oz_type id = is_open() ? detail::type_in<std::remove_cv_t<T>>(raw_, identity_) : 0;

		return detail::checked(id) ? id : 0;
	}

	// A new T{ args... }, which lasts until it is destroyed.
	template <class T, class... Args> T *make(Args &&...args) const
	{
		return create<T>([&](oz_type id) { return oz_type_alloc(raw_, id, 0); }, std::forward<Args>(args)...);
	}

	// The same, but it also ends with this client.
	template <class T, class... Args> T *make_owned(Args &&...args) const
	{
		return create<T>([&](oz_type id) { return oz_type_alloc(raw_, id, OZ_OWNED); }, std::forward<Args>(args)...);
	}

	// The same, but it also ends with an arena.
	template <class T, class... Args> T *make_in(oz_arena arena, Args &&...args) const
	{
		return create<T>([&](oz_type id) { return oz_arena_type_alloc(raw_, arena, id); }, std::forward<Args>(args)...);
	}

	oz_arena make_arena(unsigned int flags = 0) const
	{
		oz_arena arena = is_open() ? oz_arena_create(raw_, flags) : 0;

		detail::checked(arena);
		return arena;
	}

	bool destroy_arena(oz_arena arena) const { return is_open() && detail::checked(!oz_arena_free(raw_, arena)); }

	// With an arena of 0, the object leaves the one that it is in.
	bool move_to(const void *object, oz_arena arena) const
	{
		oz_handle handle = handle_of(object);

		return handle && detail::checked(!(arena ? oz_owner_give(raw_, handle, arena) : oz_owner_drop(raw_, handle)));
	}

	// Free an object with the contents of its containers.
	bool destroy(const void *object) const
	{
		oz_handle handle = object ? handle_of(object) : 0;

		return !object || (handle && detail::checked(!oz_destroy(raw_, handle)));
	}

	bool publish(const char *name, const void *object) const
	{
		oz_handle handle = handle_of(object);

		return handle && detail::checked(!oz_name_publish(raw_, name, handle));
	}

	// The object at a handle if it is a T or derives from one, and else nullptr. It is a failure if the
	// handle is neither 0 nor a live object's, or if the zone's type of that name has another layout.
	template <class T> T *cast(oz_handle object) const
	{
		int32_t its_type = is_open() && object ? oz_type_of(raw_, object) : 0;
		const oz_type_info *info = nullptr;

		for (auto id = static_cast<oz_type>(detail::checked(its_type >= 0) ? its_type : 0); id; id = info->parent) {
			info = oz_type_get(raw_, id);
			if (!detail::checked(info || oz_errno == ENOENT) || !info)
				break;
			if (!std::strcmp(info->name, name_of<T>)) {
				void *found = oz_ptr(raw_, object);

				return detail::checked(found) && type<T>() ? static_cast<T *>(found) : nullptr;
			}
		}
		return nullptr;
	}

	// The object that has a name, or nullptr if there is none. One of another type is a failure.
	template <class T> T *find(const char *name) const
	{
		unsigned int before = detail::failures;
		oz_handle object = is_open() ? oz_name_find(raw_, name) : 0;
		T *found = detail::checked(object || oz_errno == ENOENT) ? cast<T>(object) : nullptr;

		if (object && !found && detail::failures == before)
			detail::fail(EPROTOTYPE, std::string("the object named '") + name + "' is not of type '" + name_of<T> + "'");
		return found;
	}

	// As oz_name_find_or_create(): nobody sees the T{ args... } before it is whole.
	template <class T, class... Args> T *find_or_make(const char *name, const Args &...args) const
	{
		oz_type id = type<T>();
		std::exception_ptr thrown;
		auto construct = [&](void *at) { return detail::catching(thrown, [&] { return detail::construct<T>(at, args...); }); };
		auto init = [](void *at, void *arg) { return (*static_cast<decltype(construct) *>(arg))(at) ? 0 : -1; };
		oz_handle object = id ? oz_name_find_or_create(raw_, name, id, 0, init, &construct) : 0;

		if (thrown)
			std::rethrow_exception(thrown);
		return detail::checked(object) ? static_cast<T *>(oz_ptr(raw_, object)) : nullptr;
	}

	// Follow a copy of a pointer or a ref that is not in the zone, such as std::sort() makes.
	template <class T> T *get(ptr<T> pointer) const { return is_open() ? pointer.in(raw_) : nullptr; }
	template <class T> T *get(ref<T> reference) const { return is_open() ? reference.in(raw_) : nullptr; }

private:
	oz_zone *raw_ = nullptr;
	uint64_t identity_ = 0;
	bool is_ours_ = false;

	template <class T> static constexpr const char *name_of = oz_description_(detail::tag<std::remove_cv_t<T>>()).name;

	template <class T, class Allocate, class... Args> T *create(Allocate allocate, Args &&...args) const
	{
		oz_type id = type<T>();
		oz_handle object = id ? allocate(id) : 0;

		if (!detail::checked(object))
			return nullptr;
		return detail::construct_or_undo<T>(oz_ptr(raw_, object), [&] { return oz_destroy(raw_, object); }, std::forward<Args>(args)...);
	}

	void swap(zone &other) noexcept
	{
		std::swap(raw_, other.raw_);
		std::swap(identity_, other.identity_);
		std::swap(is_ours_, other.is_ours_);
	}

	bool is_open() const
	{
		if (!raw_)
			detail::fail(EBADF, "this oz::zone is not open");
		return raw_;
	}

	oz_handle handle_of(const void *object) const
	{
		oz_handle handle = is_open() ? oz_handle_of(raw_, object) : 0;

		if (raw_ && !handle)
			detail::fail(EINVAL, object ? "that object is not in this zone: it is a local, or another zone's" : "that object is nullptr");
		return handle;
	}
};

// Read a save's label, and none of its objects. A failure leaves the string as it was.
inline bool read_label(const char *path, std::string &label)
{
	std::string bytes(256, '\0');
	size_t room;

	// The file may be replaced between two reads, by one with a longer label still.
	do {
		room = bytes.size();
		int32_t size = oz_save_label(path, bytes.data(), room);

		if (!detail::checked(size >= 0))
			return false;
		bytes.resize(static_cast<size_t>(size));
	} while (bytes.size() > room);
	label = std::move(bytes);
	return true;
}

// Holds an oz_mutex for its scope. Unlike a failure, running out of time throws nothing: ask owns_lock().
class lock_guard {
public:
	explicit lock_guard(oz_mutex &mutex, int timeout_ms = -1) : zone_(detail::zone_of(&mutex)), mutex_(&mutex)
	{
		result_ = zone_ ? oz_mutex_lock(zone_, mutex_, timeout_ms) : -1;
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
	explicit transaction(oz_txlock &lock, int timeout_ms = -1) : raw_(oz_tx_begin(detail::zone_of(&lock), &lock, timeout_ms))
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

#endif // OBJZONE_HPP
