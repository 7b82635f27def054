// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: today's types, and how older saves become them.
//
//	oz::patch patch;
//
//	patch.type<World>().rename("hero", "hp", "health").drop("hero", "rank");
//	patch.convert([&](const OldHero &old, Hero &hero) { hero.title = titles[old.rank]; });
//	oz::zone world = oz::zone::load("quick.ozs", "world", 0, patch);
#ifndef OBJZONE_CXX_PATCH_HPP
#define OBJZONE_CXX_PATCH_HPP

#include <deque>
#include <functional>

#include <objzone/cxx/zone.hpp>

#pragma pack(push, 16)

namespace oz
{

// It converts to the options of zone::load(), and serves one load at a time.
class patch {
public:
	patch() : schema_(nullptr, 16 << 20, OZ_LOCAL) {}
	patch(const patch &) = delete;
	patch &operator=(const patch &) = delete;

	// For the types and functions of scripts and of C.
	const zone &schema() const { return schema_; }

	// Each comes with all that it holds or points to.
	template <class... Types> patch &type() { return (schema_.type<Types>(), ...), *this; }

	// These add the entries of struct oz_rename. An enum's name and its enumerator work as a type's and its field.
	patch &rename(std::string_view type, std::string_view to) { return add({ { keep(type), nullptr, keep(to) } }); }
	patch &rename(std::string_view type, std::string_view field, std::string_view to) { return add({ { keep(type), keep(field), keep(to) } }); }
	patch &drop(std::string_view type) { return add({ { keep(type), nullptr, nullptr } }); }
	patch &drop(std::string_view type, std::string_view field) { return add({ { keep(type), keep(field), nullptr } }); }
	patch &swap(std::string_view type, std::string_view one, std::string_view other) { return add({ OZ_SWAP(keep(type), keep(one), keep(other)) }); }
	patch &no_handles(std::string_view type = "") { return add({ OZ_NO_HANDLES(keep(type)) }); }

	// The least that the zone is to have, as when the hooks need room.
	patch &size(uint64_t bytes) { return options_.size = bytes, *this; }

	// @hook takes (const Old &, New &). It gets each struct whose type has changed, if the save has that type just as
	// Old describes it. So each age of save can have its own. Fields and elements come before the struct that holds them.
	template <class Hook> patch &convert(Hook hook) { return convert_by(std::function(std::move(hook))); }

	// @hook takes (const oz_migration &), and is called last.
	patch &finish(std::function<void(const oz_migration &)> hook) { return finish_ = std::move(hook), *this; }

	operator const oz_load_options &()
	{
		options_.schema = schema_;
		options_.renames = entries_.data();
		options_.convert = hooks_.empty() ? nullptr : call_convert;
		options_.convert_inner = hooks_.empty() ? nullptr : call_convert_inner;
		options_.finish = finish_ ? call_finish : nullptr;
		options_.end = [](void *self) { static_cast<patch *>(self)->is_matched_ = false; };
		options_.arg = this;
		return options_;
	}

private:
	struct typed_hook {
		const char *name, *todays_name;
		oz_type (*confirm)(detail::registration &);
		bool (*is_needed)(const oz_migration &, oz_type);
		std::function<void(const oz_migration &, oz_type, oz_handle, oz_handle)> call;
		oz_type matched;
	};

	zone schema_;
	std::deque<std::string> names_;
	std::vector<oz_rename> entries_{ oz_rename{} };
	std::vector<typed_hook> hooks_;
	std::function<void(const oz_migration &)> finish_;
	oz_load_options options_{};
	bool is_matched_ = false;

	const char *keep(std::string_view name) { return names_.emplace_back(name).c_str(); }
	patch &add(std::initializer_list<oz_rename> entries) { return entries_.insert(entries_.end() - 1, entries), *this; }

	// Whether the save's @type has a field of Old's that New lacks, or has as another kind. If they are one, any will do.
	template <class Old, class New> static bool is_needed(const oz_migration &load, oz_type type)
	{
		for (const auto &its : oz_description_(detail::tag<Old>()).members) {
			const oz_field *old = its.name ? oz_type_field(load.old, type, its.name) : nullptr;
			const oz_field *today = old ? oz_type_field(load.zone, zone::borrow(load.zone).type<New>(), its.name) : nullptr;

			if (old && (std::is_same_v<Old, New> || !today || OZ_KIND_BASE(today->kind) != OZ_KIND_BASE(old->kind)))
				return true;
		}
		return false;
	}

	template <class Given, class New> patch &convert_by(std::function<void(Given, New &)> hook)
	{
		using Old = std::remove_cv_t<std::remove_reference_t<Given>>;
		auto call = [hook](const oz_migration &load, oz_type type, oz_handle old, oz_handle object) {
			if (oz_type_extends(load.zone, type, zone::borrow(load.zone).type<New>()))
				hook(*static_cast<const Old *>(oz_ptr(load.old, old)), *static_cast<New *>(oz_ptr(load.zone, object)));
		};

		hooks_.push_back({ oz_description_(detail::tag<Old>()).name, oz_description_(detail::tag<New>()).name,
				   detail::register_type<Old>, is_needed<Old, New>, call, 0 });
		return type<New>();
	}

	// An object's type, or if it is an array, that of its elements.
	static oz_type element_type(oz_zone *zone, oz_handle object)
	{
		auto type = static_cast<oz_type>(oz_type_of(zone, object));

		return oz_type_get(zone, type)->element ? oz_type_get(zone, type)->element : type;
	}

	// Whether a save of any age can have a type of this name.
	bool is_known(const char *name) const
	{
		return oz_type_find(schema_, name) || std::any_of(entries_.begin(), entries_.end() - 1, [&](const oz_rename &entry) {
			return !entry.field && entry.to && !std::strcmp(entry.type, name);
		});
	}

	static bool refuse_unknown(const typed_hook &hook)
	{
		const std::string name = hook.name;
		const std::string cause = "a hook takes an old '" + name + "', which is no type of today's: describe the old struct under "
					  "its name in the save, or if it has that, add rename(\"" + name + "\", \"" + hook.todays_name + "\")";

		return !oz_link_fail(EPROTOTYPE, cause.c_str());
	}

	// A save that needs a hook must not pass in silence because that hook's Old is slightly wrong.
	bool match(const oz_migration &load)
	{
		std::vector<std::string> mismatches;

		for (typed_hook &its : hooks_) {
			detail::registration work{ load.old, {} };

			if (!is_known(its.name))
				return refuse_unknown(its);
			its.matched = oz_type_find(load.old, its.name) ? its.confirm(work) : 0;
			mismatches.emplace_back(oz_last_error());
		}
		for (size_t i = 0; i < hooks_.size(); i++) {
			oz_type type = oz_type_find(load.old, hooks_[i].name);

			if (type && std::none_of(hooks_.begin(), hooks_.end(), [&](const typed_hook &its) { return its.matched == type; }) &&
			    hooks_[i].is_needed(load, type))
				return !oz_link_fail(EPROTOTYPE, ("no hook takes the save's own layout: " + mismatches[i]).c_str());
		}
		return is_matched_ = true;
	}

	// Whether all hooks for one struct have worked. If it is an object, one of them may destroy it before the next.
	bool call_hooks(const oz_migration &load, oz_type was, oz_handle old, oz_type is, oz_handle value, oz_ref object)
	{
		unsigned int before = detail::failures;

		if (!is_matched_ && !match(load))
			return false;
		for (const typed_hook &its : hooks_) {
			if (its.matched && oz_type_extends(load.old, was, its.matched) && (!object || oz_ref_handle(load.zone, object)))
				its.call(load, is, old, value);
		}
		return detail::failures == before;
	}

	static int call_convert_inner(const oz_migration *load, oz_type was, oz_handle old, oz_type is, oz_handle value, void *self)
	{
		return static_cast<patch *>(self)->call_hooks(*load, was, old, is, value, 0) ? 0 : -1;
	}

	static int call_convert(const oz_migration *load, oz_handle old, oz_handle object, void *self)
	{
		oz_type was = element_type(load->old, old), is = element_type(load->zone, object);
		uint32_t had = oz_type_get(load->old, was)->size, has = oz_type_get(load->zone, is)->size;
		bool is_array = static_cast<int32_t>(was) != oz_type_of(load->old, old);
		oz_ref alive = oz_ref_of(load->zone, object);

		for (uint32_t i = 0; i < (is_array ? oz_size_of(load->old, old) / had : 1); i++) {
			if (!static_cast<patch *>(self)->call_hooks(*load, was, old + i * had, is, object + i * has, alive))
				return -1;
		}
		return 0;
	}

	static int call_finish(const oz_migration *load, void *self)
	{
		unsigned int before = detail::failures;

		static_cast<patch *>(self)->finish_(*load);
		return detail::failures == before ? 0 : -1;
	}
};

} // namespace oz

#pragma pack(pop)

#endif // OBJZONE_CXX_PATCH_HPP
