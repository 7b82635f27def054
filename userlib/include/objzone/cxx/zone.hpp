// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: oz::zone, which makes and finds objects.
#ifndef OBJZONE_CXX_ZONE_HPP
#define OBJZONE_CXX_ZONE_HPP

#include <objzone/arena.h>
#include <objzone/cxx/describe.hpp>
#include <objzone/name.h>
#include <objzone/native.h>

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

	// As oz_open_at().
	zone(const char *name, uint64_t size, unsigned int flags, uint64_t address) : zone(adopt(oz_open_at(name, size, flags, address))) {}

	// As oz_load_with().
	static zone load(const char *path, const char *name, unsigned int flags = 0, const oz_load_options &options = {})
	{
		return adopt(oz_load_with(path, name, flags, &options));
	}

	// As oz_save_open().
	static zone open_save(const char *path) { return adopt(oz_save_open(path)); }

	// Take over the result of oz_open_fd() or the like. NULL is their failure.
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

	// As oz_snapshot_into(). A copy that is not open becomes a new snapshot, so a ring needs no setting up.
	bool snapshot_into(zone &copy) const
	{
		if (!copy.raw_)
			return (copy = snapshot()).raw_;
		return is_open() && detail::checked(!oz_snapshot_into(raw_, copy.raw_));
	}

	// As oz_restore().
	bool restore(const zone &copy, unsigned int flags = 0, int timeout_ms = 5000) const
	{
		return is_open() && copy.is_open() && detail::checked(!oz_restore(raw_, copy.raw_, flags, timeout_ms));
	}

	// As oz_checksum(), from every name or from one object. A failure gives 0.
	uint64_t checksum() const { return checksum_from(0); }

	uint64_t checksum(const void *root) const
	{
		oz_handle handle = handle_of(root);

		return handle ? checksum_from(handle) : 0;
	}

	// Call visit(oz_ref, oz_object_change) for each object that differs from an earlier state, as oz_diff() does.
	template <class Visit> bool changes_since(const zone &before, Visit visit) const
	{
		std::exception_ptr thrown;
		auto step = [&](oz_ref object, oz_object_change change) { return detail::catching(thrown, [&] { return visit(object, change), true; }); };
		auto call = [](oz_ref object, int change, void *arg) {
			return (*static_cast<decltype(step) *>(arg))(object, static_cast<oz_object_change>(change)) ? 0 : 1;
		};
		bool is_done = is_open() && before.is_open() && detail::checked(oz_diff(before.raw_, raw_, call, &step) >= 0);

		if (thrown)
			std::rethrow_exception(thrown);
		return is_done;
	}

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

	// One object that is an array of T{}, as from oz_type_alloc_array(). Its first element stands for it.
	template <class T> span<T> make_array(size_t count) const
	{
		oz_type id = type_to_make<T>();
		oz_handle object = id ? oz_type_alloc_array(raw_, id, count, 0) : 0;
		detail::undo undo([&] { oz_destroy(raw_, object); });
		span<T> all(static_cast<T *>(oz_ptr(raw_, object)), count);

		if (!detail::checked(object))
			return {};
		for (size_t i = 0; !std::is_trivially_default_constructible_v<T> && i < count; i++) {
			if (!detail::construct<T>(&all[i]))
				return {};
		}
		return undo.dismiss(), all;
	}

	// The elements of such an array. It is a failure if the object is any other.
	template <class T> span<T> cast_array(oz_handle object) const
	{
		int32_t its_type = is_open() ? oz_type_of(raw_, object) : -1;
		const oz_type_info *info = its_type > 0 ? oz_type_get(raw_, static_cast<oz_type>(its_type)) : nullptr;

		if (!detail::checked(its_type >= 0))
			return {};
		if (!info || !info->element || info->element != type<T>())
			return detail::fail(EPROTOTYPE, std::string("that object is not an array of '") + name_of<T> + "'"), span<T>();
		return { detail::reach(static_cast<T *>(follow(object))), static_cast<size_t>(oz_size_of(raw_, object)) / sizeof(T) };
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

				return detail::checked(found) && type<T>() ? reach<T>(found) : nullptr;
			}
		}
		return nullptr;
	}

	// The object that has a name, or nullptr if there is none. One of another type is a failure.
	template <class T> T *find(const char *name) const
	{
		unsigned int before = detail::failures;
		oz_handle object = is_open() ? seek<T>([&] { return oz_name_find(raw_, name); }) : 0;
		T *found = detail::checked(object || oz_errno == ENOENT) ? cast<T>(object) : nullptr;

		if (object && !found && detail::failures == before)
			detail::fail(EPROTOTYPE, std::string("the object named '") + name + "' is not of type '" + name_of<T> + "'");
		return found;
	}

	// As oz_name_find_or_create(): nobody sees the T{ args... } before it is whole.
	template <class T, class... Args> T *find_or_make(const char *name, Args &&...args) const
	{
		oz_type id = type_to_make<T>();
		std::exception_ptr thrown;
		auto construct = [&](void *at) { return detail::catching(thrown, [&] { return detail::construct<T>(at, std::forward<Args>(args)...); }); };
		auto init = [](void *at, void *arg) { return (*static_cast<decltype(construct) *>(arg))(at) ? 0 : -1; };
		oz_handle object = id ? seek<T>([&] { return oz_name_find_or_create(raw_, name, id, 0, init, &construct); }) : 0;

		if (thrown)
			std::rethrow_exception(thrown);
		return detail::checked(object) ? reach<T>(oz_ptr(raw_, object)) : nullptr;
	}

	// Follow a pointer in this zone, wherever it has come from.
	template <class T> T *get(const ptr<T> &pointer) const { return reach<T>(follow(pointer.handle())); }
	template <class T> T *get(const handle<T> &pointer) const { return reach<T>(follow(pointer.raw())); }
	template <class T> T *get(const ref<T> &reference) const { return is_open() ? reference.reached(raw_) : nullptr; }

private:
	oz_zone *raw_ = nullptr;
	uint64_t identity_ = 0;
	bool is_ours_ = false;

	template <class T> static constexpr const char *name_of = oz_description_(detail::tag<std::remove_cv_t<T>>()).name;

	// A zone that only has the types, such as a patch's, needs no address.
	template <class T> oz_type type_to_make() const
	{
		if constexpr (detail::kind_of<T>.has_pointers) {
			if (raw_ && oz_address(raw_) != reinterpret_cast<uintptr_t>(oz_ptr(raw_, 1)))
				return detail::fail(EFAULT, std::string("type '") + name_of<T> + "' has a plain pointer, which needs a zone at its own address: give it one, or use oz::ptr"), 0;
		}
		return type<T>();
	}

	template <class T, class Allocate, class... Args> T *create(Allocate allocate, Args &&...args) const
	{
		oz_type id = type_to_make<T>();
		oz_handle object = id ? allocate(id) : 0;

		if (!detail::checked(object))
			return nullptr;
		return detail::construct_or_undo<T>(oz_ptr(raw_, object), [&] { return oz_destroy(raw_, object); }, std::forward<Args>(args)...);
	}

	template <class T, class Find> oz_handle seek(Find find) const
	{
		oz_handle object = find();

		while (!std::is_const_v<T> && object && detail::is_to_seek_again(oz_ptr(raw_, object)))
			object = find();
		return object;
	}

	template <class T> static T *reach(void *object)
	{
		return std::is_const_v<T> || detail::log(nullptr, object, 0) ? static_cast<T *>(object) : nullptr;
	}

	uint64_t checksum_from(oz_handle root) const
	{
		uint64_t sum = 0;

		return is_open() && detail::checked(!oz_checksum(raw_, root, &sum)) ? sum : 0;
	}

	void *follow(oz_handle handle) const { return is_open() ? detail::follow(raw_, handle) : nullptr; }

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

// As "to = from", but a failure leaves all of a struct as it was. It is for a value of a snapshot or
// a save, one of whose pointers may be refused.
template <class T> bool assign(T &to, const T &from)
{
	return detail::whole_or_not_at_all(to, [&] { return to = from, true; });
}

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

} // namespace oz

#pragma pack(pop)

#endif // OBJZONE_CXX_ZONE_HPP
