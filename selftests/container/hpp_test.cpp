// SPDX-License-Identifier: GPL-2.0
// <objzone.hpp>. host/hpp_test.sh also builds this with other compilers, and with exceptions off.
#include <future>
#include <map>
#include <numeric>
#include <sstream>
#include <vector>

#include <objzone/link.h>
#include <objzone/pool.h>
#include <objzone/view.h>

#include "guild.hpp"
#include "harness.hpp"

namespace game
{

enum class Mood : uint8_t { calm, angry };

struct Unit {
	oz_mutex mutex;
	int32_t health = 100;
	Mood mood = Mood::calm;
	char tag[7];
	oz_double speed;
	oz::ptr<Unit> leader;
	oz::ref<Unit> target;
	uint16_t scores[4];
};
OZ_DESCRIBE(Unit, "unit", mutex, health, mood, tag, speed, leader, target, scores)

struct Hero : Unit {
	oz::vector<oz::ptr<Unit>> band;
	oz::vector<oz::string> deeds;
	oz::map<Mood, oz::string> lines;
	oz::map<uint32_t, Unit> spares;
	oz::map<int16_t, uint8_t> debts;
	oz::string titles[2];
};
OZ_DESCRIBE_DERIVED(Hero, Unit, "hero", band, deeds, lines, spares, debts, titles)

struct Impostor {
	float id;
};
OZ_DESCRIBE(Impostor, "item", id)

struct Pet;

struct Owner {
	oz::vector<oz::ptr<Pet>> pets;
};
OZ_DESCRIBE(Owner, "owner", pets)

struct Pet {
	oz::ref<const Impostor> toy;
	oz::ptr<Owner> owner;
	oz::ptr<struct Undescribed> secret;
};
OZ_DESCRIBE(Pet, "pet", toy, owner, secret)

} // namespace game

namespace
{

using namespace std::literals;
using game::Hero;
using game::Unit;

void kinds_are_deduced(const oz::zone &zone)
{
	std::string kinds;

	for (oz_type id : { zone.type<Unit>(), zone.type<Hero>() }) {
		const oz_type_info *type = oz_type_get(zone, id);

		for (const oz_field &field : oz::span<const oz_field>(type->fields, type->field_count)) {
			char text[OZ_NAME_MAX + 16];

			oz_kind_format(zone, field.kind, text, sizeof(text));
			kinds += text + ("*" + std::to_string(field.count)) + " ";
		}
	}
	EXPECT(kinds == "u32*0 i32*0 u8*0 string*0 double*0 handle*0 ref*0 u16*4 "
			"list<handle>*0 list<text>*0 map<u8,text>*0 map<u32,unit>*0 map<i16,u8>*0 text*2 ");
	EXPECT(oz_type_get(zone, zone.type<Hero>())->size == 104);
	EXPECT(zone.type<Item>() && error_of([&] { return zone.make<game::Impostor>(); }) == EPROTOTYPE);
}

void strings_work_as_views(const oz::zone &zone)
{
	Item *item = zone.make<Item>(7, "axe"), *other = zone.make<Item>();
	std::ostringstream out;

	item->name += "\0head"sv;
	item->name += '!';
	other->name = item->name;
	item->name = std::string_view(item->name).substr(0, 3);
	EXPECT(item->id == 7 && item->name == "axe" && "axe"s == item->name && item->name < other->name);
	EXPECT(other->name.size() == 9 && std::count(other->name.begin(), other->name.end(), 'e') == 2);
	out << item->name;
	EXPECT(out.str() == item->name.c_str());
	EXPECT(item->name.clear() && item->name.empty() && !*item->name.c_str());
}

void vectors_work_with_algorithms(const oz::zone &zone)
{
	oz::vector<int32_t> &ranks = zone.make<Guild>()->ranks;
	std::vector<int32_t> plain(10000);

	std::generate(plain.begin(), plain.end(), [i = 0]() mutable { return i++ * 7919 % 10007; });
	std::copy(plain.begin(), plain.end(), std::back_inserter(ranks));
	std::sort(ranks.begin(), ranks.end());
	std::sort(plain.begin(), plain.end());
	ranks.erase(std::remove_if(ranks.begin(), ranks.end(), [](int32_t rank) { return rank % 2; }), ranks.end());
	plain.resize(size_t(std::remove_if(plain.begin(), plain.end(), [](int32_t rank) { return rank % 2; }) - plain.begin()));
	EXPECT(std::equal(plain.begin(), plain.end(), ranks.begin(), ranks.end()));
	EXPECT(ranks.pop_back() && ranks.back() == plain[plain.size() - 2] && ranks.span()[1] == plain[1]);
	EXPECT(ranks.resize(1) && ranks.resize(3) && ranks[2] == 0);
	EXPECT(error_of([&] { return ranks.insert(ranks.end() + 1, 5); }) == ERANGE);
}

void elements_have_containers_of_their_own(const oz::zone &zone)
{
	Guild *guild = zone.make<Guild>(), *copy = zone.make<Guild>();
	Hero *hero = zone.make<Hero>();

	guild->bag.emplace_back(1, "axe").marks.push_back(3);
	for (int i = 0; i < 20; i++)
		guild->bag.push_back(guild->bag[0]);
	guild->stock[4096] = guild->bag.back();
	*copy = *guild;
	guild->bag[20].name = "changed";
	EXPECT(zone.destroy(guild));
	EXPECT(copy->bag[20].name == "axe" && copy->stock.at(4096).marks[0] == 3);

	hero->deeds.push_back("second");
	hero->deeds.insert(hero->deeds.begin(), "first");
	hero->deeds.push_back(hero->deeds[0]);
	hero->lines.insert_or_assign(game::Mood::angry, "Begone");
	hero->lines.insert_or_assign(game::Mood::angry, hero->deeds[1]);
	hero->titles[1] = "the Bold";
	EXPECT(hero->deeds[2] == "first" && hero->lines[game::Mood::angry] == "second");
	EXPECT(hero->health == 100 && hero->spares[5].health == 100);
	EXPECT(zone.destroy(copy) && zone.destroy(hero) && !count_storage(zone));
}

void maps_iterate_and_erase(const oz::zone &zone)
{
	auto &dues = zone.make<Guild>()->dues;
	std::map<std::string, int32_t> plain, seen;

	for (int32_t i = 0; i < 500; i++) {
		dues["smith" + std::to_string(i % 300)] += i;
		plain["smith" + std::to_string(i % 300)] += i;
	}
	for (auto &&[name, due] : dues)
		due++;
	for (const auto &[name, due] : std::as_const(dues))
		seen[std::string(name)] = due - 1;
	EXPECT(seen == plain && dues.size() == 300);
	EXPECT(std::count_if(dues.begin(), dues.end(), [](const auto &entry) { return entry.second > 300; }) == 200);
	for (auto at = dues.begin(); at != dues.end();)
		at = at->first == "smith7" ? std::next(at) : dues.erase(at);
	EXPECT(dues.size() == 1 && dues.find("smith7")->second == 315 && dues.find("smith8") == dues.end());
	EXPECT(!dues.get("") && !dues.erase("smith8") && dues.contains("smith7"));
}

// The header searches by itself for an integer, and has to find what the library has put.
template <class Map, class Key> void find_each(Map &map, Key first)
{
	for (int i = 0; i < 200; i += 2)
		map.try_emplace(static_cast<Key>(static_cast<int64_t>(first) + i));
	for (int i = 0; i < 200; i++) {
		auto key = static_cast<Key>(static_cast<int64_t>(first) + i);
		oz_map_entry entry{};

		EXPECT(oz_map_get(oz_placement_of_(&map)->zone, map.raw(), &key, sizeof(key), &entry) == !(i % 2));
		EXPECT(map.get(key) == entry.value && (i % 2 || map.find(key)->first == key));
	}
}

void integer_keys_of_each_size_are_found(const oz::zone &zone)
{
	find_each(zone.make<Hero>()->lines, game::Mood::calm);
	find_each(zone.make<Hero>()->spares, UINT32_MAX - 100);
	find_each(zone.make<Hero>()->debts, int16_t{ -100 });
	find_each(zone.make<Guild>()->stock, int64_t{ -100 });
}

// The header looks only at the first slot that has a key's hash, and leaves the rest to the library.
void keys_with_one_hash_are_told_apart(const oz::zone &zone)
{
	std::map<uint32_t, int64_t> seen;
	auto &stock = zone.make<Guild>()->stock;
	int64_t second = 0;

	while (seen.try_emplace(oz_hash_(static_cast<uint64_t>(second)), second).second)
		second++;
	int64_t first = seen[oz_hash_(static_cast<uint64_t>(second))];

	stock[first].id = 1;
	EXPECT(!stock.contains(second));
	stock[second].id = 2;
	EXPECT(stock.at(first).id == 1 && stock.at(second).id == 2);
	EXPECT(stock.erase(first) && !stock.contains(first) && stock.at(second).id == 2);
}

void shared__pointers_mean_the_same_in_another_mapping(const oz::zone &zone)
{
	oz::zone other = oz::zone::adopt(oz_open_fd(oz_share(zone, 0), 0)), foreign(nullptr, 1 << 16, unnamed);
	Hero *hero = zone.find_or_make<Hero>("hero"), *seen = other.find<Hero>("hero");

	for (int32_t health : { 30, 10, 20 }) {
		hero->band.push_back(zone.make<Unit>());
		hero->band.back()->health = health;
	}
	std::sort(hero->band.begin(), hero->band.end(), [&](auto a, auto b) { return zone.get(a)->health < zone.get(b)->health; });
	hero->leader = hero;
	hero->target = hero->band[0].get();
	EXPECT(seen != hero && seen->leader == seen && seen->target->health == 10 && other.find<Unit>("hero") == seen);
	EXPECT(zone.destroy(hero->band[0]) && !seen->target && !other.find<Hero>("nobody"));
	EXPECT(error_of([&] { return other.find<Guild>("hero"); }) == EPROTOTYPE);
	EXPECT(fails_with(EXDEV, [&] { hero->leader = foreign.make<Unit>(); }));
	EXPECT(fails_with(EXDEV, [&] { hero->target = foreign.make<Unit>(); }));
}

void shared__containers_change_only_in_a_zone_that_can_be_written(const oz::zone &zone)
{
	oz::zone reader = oz::zone::adopt(oz_open_fd(oz_share(zone, 0), OZ_RDONLY));

	zone.find_or_make<Guild>("guild")->ranks.push_back(1);
	EXPECT(reader.find<Guild>("guild")->ranks[0] == 1);
	EXPECT(error_of([&] { return reader.find<Guild>("guild")->ranks.push_back(2); }) == EROFS);
	EXPECT(error_of([&] { return reader.find<Guild>("guild")->ranks.sort(); }) == EROFS);
	EXPECT(error_of([&] { return zone.publish("local", &reader); }) == EINVAL && std::strstr(oz_last_error(), "a local"));
	EXPECT(error_of([] { return static_cast<oz_zone *>(oz::zone("there is no such zone")); }) == ENOENT);
}

void a_failure_leaves_nothing_half_made(const oz::zone &zone)
{
	std::string huge(8 << 20, 'x');
	Guild *guild = zone.make<Guild>();
	struct oz_stat stat;

	EXPECT(error_of([&] { return zone.make<Item>(1, huge); }) == EFBIG);
	EXPECT(error_of([&] { return zone.find_or_make<Item>("item", 1, huge); }) == EFBIG);
	EXPECT(fails_with(EFBIG, [&] { guild->bag.emplace_back(1, huge); }));
	EXPECT(error_of([&] { return guild->stock.try_emplace(1, 1, huge).second; }) == EFBIG);
	EXPECT(guild->bag.empty() && guild->stock.empty() && !oz_stat(zone, &stat) && stat.objects == 1);
}

void a_list_in_braces_is_assigned_whole(const oz::zone &zone)
{
	std::string huge(8 << 20, 'x');
	Hero *hero = zone.make<Hero>();

	hero->deeds = { "one", "two" };
	hero->deeds = { hero->deeds[1], "three" };
	EXPECT(fails_with(EFBIG, [&] { hero->deeds = { "four", huge }; }));
	// With exceptions off, that has ended its process halfway.
#ifdef __cpp_exceptions
	EXPECT(hero->deeds.size() == 2 && hero->deeds[0] == "two" && hero->deeds[1] == "three");
#endif
}

void no_assignment_fails_silently(const oz::zone &zone)
{
	oz::zone foreign(nullptr, 1 << 20, unnamed);
	Hero *hero = zone.make<Hero>(), *twin = zone.make<Hero>(), *stranger = foreign.make<Hero>();
	std::string huge(8 << 20, 'x');

	hero->deeds = { "one" };
	hero->debts[-3] = 4;
	EXPECT(twin->deeds.assign(hero->deeds) && twin->debts.assign(hero->debts) && twin->deeds[0] == "one" && twin->debts.at(-3) == 4);
	EXPECT(stranger->deeds.assign(hero->deeds) && stranger->deeds == hero->deeds);
	hero->band.push_back(twin);
	EXPECT(fails_with(EXDEV, [&] { stranger->band = hero->band; }) && stranger->band.empty());
	EXPECT(fails_with(EFBIG, [&] { hero->deeds = { huge }; }));
	EXPECT(fails_with(EFBIG, [&] { hero->titles[0] = huge; }));
	EXPECT(fails_with(EFBIG, [&] { hero->titles[0] += huge; }));
#ifdef __cpp_exceptions
	EXPECT(fails_with(ENOENT, [&] { hero->debts.at(-7); }) && std::strstr(oz_last_error(), "no key -7"));
#endif
}

void elements_are_made_from_the_zones_text_and_sorted(const oz::zone &zone)
{
	Guild *guild = zone.make<Guild>();

	guild->motto = "iron";
	guild->bag.emplace_back(3, guild->motto);
	guild->bag.emplace_back(1, "nail");
	guild->bag.emplace_back(2, guild->bag[1].name);
	guild->bag.sort([](const Item &a, const Item &b) { return a.id < b.id; });
	EXPECT(guild->bag[0].id == 1 && guild->bag[1].name == "nail" && guild->bag[2].name == "iron");
	EXPECT(guild->stock.try_emplace(1, 4, guild->motto).first->second.name == "iron");
	EXPECT(zone.make<Item>(5, guild->motto)->name == "iron");
}

void a_ref_converts_as_a_pointer_does(const oz::zone &zone)
{
	Unit *unit = zone.make<Unit>();

	unit->target = zone.make<Unit>();
	unit->leader = unit->target;
	EXPECT(unit->target != nullptr && unit->leader.get() == unit->target);
	EXPECT(zone.destroy(unit->target) && unit->target == nullptr);
}

void an_entry_outlasts_its_iterator(const oz::zone &zone)
{
	auto &dues = zone.make<Guild>()->dues;

	dues["smith"] = 3;
	dues["baker"] = 4;
	auto at = dues.begin();
	const auto &first = *at;
	const auto &second = *++at;

	EXPECT(first.second + second.second == 7);
}

void damage_is_an_error(const oz::zone &zone)
{
	Guild *guild = zone.make<Guild>();

	guild->ranks.push_back(1);
	guild->dues["smith"] = 1;
	static_cast<oz_storage_ *>(oz_ptr(zone, static_cast<oz_handle>(guild->ranks.raw()->storage)))->count = 1 << 30;
	guild->dues.raw()->storage++;
	EXPECT(error_of([&] { return guild->ranks.push_back(2); }) == EUCLEAN);
	EXPECT(error_of([&] { return guild->ranks.span().data(); }) == EUCLEAN);
	EXPECT(error_of([&] { return guild->dues.begin() != guild->dues.end(); }) == EUCLEAN);
	EXPECT(guild->ranks.clear() && guild->ranks.push_back(2));
}

void a_guard_holds_its_mutex(const oz::zone &zone)
{
	Unit *unit = zone.find_or_make<Unit>("unit");
	{
		oz::lock_guard guard(unit->mutex);

		EXPECT(guard && !guard.holder_died() && fails_with(ETIMEDOUT, [&] { oz::lock_guard late(unit->mutex, 0); }));
	}
	EXPECT(oz::lock_guard(unit->mutex, 0));
}

void shared__a_guard_is_told_of_a_death(const oz::zone &zone)
{
	Unit *unit = zone.find_or_make<Unit>("unit");
	{
		oz::zone mortal = oz::zone::adopt(oz_open_fd(oz_share(zone, 0), 0));

		EXPECT(!oz_mutex_lock(mortal, &mortal.find<Unit>("unit")->mutex, 0));
	}
	int repairs = 0;

	for (int i = 0; i < 2; i++)
		EXPECT(fails_with(EOWNERDEAD, [&] { oz::lock_guard guard(unit->mutex); }));
	EXPECT(fails_with(EBADF, [&] { oz::lock_guard guard(unit->mutex, [] { oz::detail::need(oz::zone().make<Unit>()); }); }));
	for (bool is_first : { true, false })
		EXPECT(oz::lock_guard(unit->mutex, [&] { repairs++; }).holder_died() == is_first && repairs == 1);
}

struct Vault {
	oz_txlock lock;
	int32_t gold;
	oz::vector<int32_t> log;
	oz::ptr<Guild> guild;
};
OZ_DESCRIBE(Vault, "vault", lock, gold, log, guild)

void a_transaction_rolls_back_unless_committed(const oz::zone &zone)
{
	Vault *vault = zone.make<Vault>();

	vault->log = { 3, 1, 2 };
	for (bool commits : { false, true }) {
		oz::transaction tx(vault->lock);

		EXPECT(vault->gold == 0 && !vault->guild && vault->log.size() == 3 && vault->log[0] == 3);
		EXPECT(fails_with(EDEADLK, [&] { oz::transaction again(vault->lock, 0); }));
		tx.touch(vault->gold) += 5;
		vault->log.sort();
		vault->log.push_back(4);
		tx.touch(vault->guild) = zone.make<Guild>();
		vault->guild->dues["smith"] += 3;
		EXPECT(!commits || (tx.commit() && error_of([&] { return tx.commit(); }) == EINVAL));
	}
	oz::zone copy = zone.snapshot();
	const Vault *seen = copy.cast<Vault>(oz_handle_of(zone, vault));
	struct oz_stat stat;

	vault->log.clear();
	EXPECT(seen->gold == 5 && seen->log.size() == 4 && seen->log[0] == 1 && seen->guild->dues.at("smith") == 3);
	EXPECT(!oz_stat(zone, &stat) && stat.objects == 2);
}

void an_arena_ends_its_objects(const oz::zone &zone)
{
	oz_arena level = zone.make_arena();
	Item *made = zone.make_in<Item>(level, 1, "axe"), *moved = zone.make<Item>(), *spared = zone.make_in<Item>(level);
	struct oz_stat stat;

	EXPECT(made->name == "axe" && zone.move_to(moved, level) && zone.move_to(spared, 0) && zone.destroy_arena(level));
	EXPECT(!oz_stat(zone, &stat) && stat.objects == 1);
	EXPECT(error_of([&] { return zone.make_in<Item>(level); }) == ESRCH);
	EXPECT(error_of([&] { return zone.make_in<Item>(0); }) == ESRCH && std::strstr(oz_last_error(), "0 is no arena"));
}

void a_cast_checks_the_type(const oz::zone &zone)
{
	Hero *hero = zone.make<Hero>();
	oz_handle unit = oz_handle_of(zone, zone.make<Unit>()), item = oz_handle_of(zone, zone.make<Item>());

	EXPECT(zone.cast<Unit>(oz_handle_of(zone, hero)) == hero && zone.cast<Unit>(unit) && !zone.cast<Hero>(unit));
	EXPECT(!zone.cast<Unit>(0) && !zone.cast<Unit>(oz_alloc(zone, sizeof(Unit), 0)));
	EXPECT(!zone.cast<Guild>(unit) && !oz_type_find(zone, "guild"));
	EXPECT(error_of([&] { return zone.cast<game::Impostor>(item); }) == EPROTOTYPE);
	EXPECT(!oz_free(zone, unit) && error_of([&] { return zone.cast<Unit>(unit); }) == ENOENT);
#ifdef __cpp_exceptions
	EXPECT(!error_of([&] { return oz::throw_unless(!oz_trim(zone)), true; }));
	EXPECT(error_of([&] { return oz::throw_unless(!oz_free(zone, unit)), true; }) == ENOENT);
#endif
}

void shared__a_view_cannot_cast(const oz::zone &zone)
{
	oz::zone view = oz::zone::adopt(oz_view_open_fd(oz_share(zone, 0), 0, 1 << 20));
	oz_handle item = oz_handle_of(zone, zone.make<Item>());

	EXPECT(error_of([&] { return view.cast<Item>(item); }) == ENOTSUP);
}

void what_a_pointer_leads_to_is_confirmed_too(const oz::zone &zone)
{
	oz::zone before(nullptr, 1 << 20, unnamed);
	const oz_field pets = OZ_FIELD(game::Owner, pets, OZ_LIST_OF(OZ_HANDLE));

	EXPECT(zone.type<game::Owner>() && oz_type_find(zone, "pet") && oz_type_find(zone, "item"));
	EXPECT(oz_type_register(before, "owner", sizeof(game::Owner), 0, &pets, 1) && before.snapshot().type<game::Owner>());
	EXPECT(before.type<Item>() && error_of([&] { return before.make<game::Owner>(); }) == EPROTOTYPE);
}

void a_borrowed_zone_stays_open(const oz::zone &zone)
{
	oz::zone borrowed = oz::zone::borrow(zone);
	const Item *item = borrowed.make<Item>(1, "axe");

	borrowed = oz::zone(nullptr, 1 << 20, unnamed);
	EXPECT(zone.cast<const Item>(oz_handle_of(zone, item))->name == "axe");
}

void a_save_loads_as_it_is_or_under_a_schema(const oz::zone &zone)
{
	std::string path = scratch_path();
	oz::zone schema(nullptr, 0, unnamed);
	oz_load_options options{};

	zone.find_or_make<Item>("axe", 7, "axe");
	const oz_rename renames[] = { { "item", "name", nullptr }, { "item", "marks", nullptr }, {} };

	options.schema = schema;
	options.renames = renames;
	EXPECT(zone.snapshot().save(path.c_str()) && schema.type<game::Impostor>());
	EXPECT(oz::zone::load(path.c_str(), nullptr, unnamed).find<Item>("axe")->name == "axe");
	EXPECT(oz::zone::load(path.c_str(), nullptr, unnamed, options).find<game::Impostor>("axe")->id == 7);
	EXPECT(!unlink(path.c_str()));
	EXPECT(error_of([&] { return static_cast<oz_zone *>(oz::zone::load(path.c_str(), nullptr, unnamed)); }) == ENOENT);
	EXPECT(error_of([&] { return zone.save((path + "/below").c_str()); }) == ENOENT);
}

void a_save_has_a_label(const oz::zone &zone)
{
	std::string path = scratch_path(), label = "old";
	const std::string too_long(OZ_LABEL_MAX + 1, 'x');

	EXPECT(error_of([&] { return oz::read_label(path.c_str(), label); }) == ENOENT);
	EXPECT(label == "old");
	for (const std::string &given : { "Visby\0\xff"s, too_long.substr(1), ""s }) {
		EXPECT(zone.save(path.c_str(), given));
		EXPECT(oz::read_label(path.c_str(), label) && label == given);
	}
	EXPECT(error_of([&] { return zone.save(path.c_str(), too_long); }) == EMSGSIZE);
	EXPECT(!unlink(path.c_str()));
}

void an_exempt_guard_holds_up_no_snapshot(const oz::zone &zone)
{
	Unit *unit = zone.make<Unit>();
	oz::lock_guard guard(unit->mutex);
	auto snapshot = [&] { return static_cast<oz_zone *>(zone.snapshot()); };
	// A thread does not wait for its own locks.
	auto error_elsewhere = [&] {
		return std::async(std::launch::async, [&] { return error_of(snapshot); }).get();
	};

	EXPECT(error_elsewhere() == EAGAIN);
	EXPECT(guard.exempt() && !error_elsewhere());
	guard.unlock();
	EXPECT(error_of([&] { return guard.exempt(); }) == EPERM);
}

void a_zone_that_is_not_open_refuses_everything(const oz::zone &zone)
{
	Hero *hero = zone.make<Hero>();
	const oz::zone closed;
	const std::function<bool()> calls[] = {
		[&] { return closed.make<Unit>(); }, [&] { return closed.destroy(hero); },
		[&] { return closed.make_arena(); }, [&] { return closed.destroy_arena(1); }, [&] { return closed.move_to(hero, 0); },
		[&] { return closed.publish("hero", hero); }, [&] { return closed.find<Hero>("hero"); },
		[&] { return closed.find_or_make<Hero>("hero"); }, [&] { return closed.get(hero->leader); },
		[&] { return closed.get(hero->target); }, [&] { return closed.save("closed.ozs"); },
		[&] { return static_cast<oz_zone *>(closed.snapshot()); }, [&] { return closed.cast<Hero>(1); },
		[&] { return closed.save("closed.ozs", "label"); },
	};

	for (const auto &call : calls)
		EXPECT(error_of(call) == EBADF);
}

struct Post { oz_mutex mutex; oz_txlock lock; int32_t number; };
OZ_DESCRIBE(Post, "post", mutex, lock, number)

struct Road { oz::vector<Post> posts; };
OZ_DESCRIBE(Road, "road", posts)

void an_element_stays_put_while_its_lock_is_held(const oz::zone &zone)
{
	oz::vector<Post> &posts = zone.make<Road>()->posts;
	const Post spare{};
	const std::function<bool()> moves[] = {
		[&] { return posts.resize(1000); }, [&] { return posts.shrink_to_fit(); },
		[&] { return posts.insert(posts.begin(), spare); }, [&] { return posts.erase(posts.begin()); },
		[&] { return posts.sort([](const Post &a, const Post &b) { return a.number > b.number; }); },
		[&] { while (posts.push_back(spare)) {} return false; },
		[&] { return oz_list_insert(zone, reinterpret_cast<oz_list *>(&posts), 0, nullptr, sizeof(Post)); },
	};

	EXPECT(posts.reserve(8) && posts.resize(3));
	posts[1].number = 1;
	{
		oz::lock_guard guard(posts[1].mutex);

		for (const auto &move : moves)
			EXPECT(error_of([&] { return oz::detail::checked(move()); }) == EBUSY && posts[1].number == 1);
		EXPECT(posts.resize(2));
	}
	{
		oz::transaction deal(posts[1].lock);

		EXPECT(error_of(moves[0]) == EBUSY);
	}
	EXPECT(moves[0]() && !oz_mutex_lock(zone, &posts[1].mutex, 0));
}

#ifdef __cpp_exceptions
// Nothing stays half done: a withdrawal would wait for the call, and a pin for the builder.
void an_exception_can_leave_a_callback(const oz::zone &zone)
{
	static int builds;
	oz_pool *pool = oz_pool_open(zone, "pool", 1 << 20, [](void *, const oz_stub_info *, void *) {
		return builds++ ? 0 : throw oz::error(EIO, "no mesh");
	}, nullptr);
	oz_handle stub = oz_stub_create(pool, 0, 1, 100);
	oz_body body;

	EXPECT(!oz_link_export(zone, "f", "void()", [](const oz_value *, oz_value *, void *) -> int {
		throw oz::error(EIO, "no luck");
	}, nullptr));
	EXPECT(error_of([&] { return oz_link_call(zone, oz_link_find(zone, "f"), nullptr, 0, nullptr, -1); }) == EIO);
	EXPECT(!oz_link_withdraw(zone, "f"));
	EXPECT(error_of([&] { return oz_body_pin(pool, stub, &body, 0); }) == EIO);
	EXPECT(oz_body_pin(pool, stub, &body, 0) >= 0 && builds == 2);
}
#endif

} // namespace

int main()
{
	return run_tests("hpp", {
		TEST(kinds_are_deduced), TEST(strings_work_as_views), TEST(vectors_work_with_algorithms),
		TEST(elements_have_containers_of_their_own), TEST(maps_iterate_and_erase),
		TEST(integer_keys_of_each_size_are_found), TEST(a_list_in_braces_is_assigned_whole),
		TEST(an_entry_outlasts_its_iterator), TEST(elements_are_made_from_the_zones_text_and_sorted),
		TEST(a_ref_converts_as_a_pointer_does), TEST(keys_with_one_hash_are_told_apart),
		TEST(shared__pointers_mean_the_same_in_another_mapping),
		TEST(shared__containers_change_only_in_a_zone_that_can_be_written),
		TEST(a_failure_leaves_nothing_half_made), TEST(damage_is_an_error), TEST(a_guard_holds_its_mutex),
		TEST(a_transaction_rolls_back_unless_committed), TEST(an_arena_ends_its_objects),
		TEST(a_cast_checks_the_type), TEST(a_save_loads_as_it_is_or_under_a_schema), TEST(a_zone_that_is_not_open_refuses_everything),
		TEST(no_assignment_fails_silently), TEST(what_a_pointer_leads_to_is_confirmed_too), TEST(a_borrowed_zone_stays_open),
		TEST(shared__a_guard_is_told_of_a_death), TEST(shared__a_view_cannot_cast),
		TEST(a_save_has_a_label), TEST(an_exempt_guard_holds_up_no_snapshot), TEST(an_element_stays_put_while_its_lock_is_held),
#ifdef __cpp_exceptions
		TEST(an_exception_can_leave_a_callback),
#endif
	});
}
