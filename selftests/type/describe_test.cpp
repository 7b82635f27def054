// SPDX-License-Identifier: GPL-2.0
// What OZ_DESCRIBE() makes of real structs, and oz::patch. host/hpp_test.sh has what must not compile.
#include <objzone/value.h>

#include "harness.hpp"

namespace old
{

enum class Job : uint8_t { Warrior, Thief, Cleric, Count };

enum Metal { Iron, Gold };

struct Item { int32_t id; Metal metal; };
OZ_DESCRIBE(Item, "item", id, metal)

struct Hero { int16_t hp; Job job; int32_t rank; oz::vector<Item> bag; oz::ptr<Item> best; oz::ptr<Hero> mentor; };
OZ_DESCRIBE(Hero, "hero", hp, job, rank, bag, best, mentor)

struct Coin { int32_t gold; };
OZ_DESCRIBE(Coin, "coin", gold)

struct Misnamed { int32_t gold; };
OZ_DESCRIBE(Misnamed, "old_coin", gold)

struct Hoard { Coin first; Coin pair[2]; oz::vector<Coin> pile; oz::map<int32_t, Coin> debts; std::optional<Coin> tip, none; oz::map<Coin, int32_t> counts; };
OZ_DESCRIBE(Hoard, "hoard", first, pair, pile, debts, tip, none, counts)

template <class> struct Machine { enum class Phase { Idle, Dead }; };

struct Npc { Machine<int>::Phase phase; Coin fare; };
OZ_DESCRIBE(Npc, "npc", phase, fare)

enum class Side : bool { Friend, Foe };
enum class Guild { Mages, Monks, Kings = 5000 };
OZ_DESCRIBE_ENUM(Guild, "guild", Mages, Kings)
enum Ill { Wet = 1, Cold = 2, Both = 3 };
OZ_DESCRIBE_FLAGS(Ill, "ill", Wet)

struct Badge { Side side; Guild guild; Ill ill; };
OZ_DESCRIBE(Badge, "badge", side, guild, ill)

enum Bits { Red = 1, Friend = 2 };

struct Mask { Bits bits; };
OZ_DESCRIBE(Mask, "mask", bits)

} // namespace old

namespace today
{

enum class Job : int16_t { Bard = -3, Cleric, Warrior, Thief, Count };

enum Metal { Gold, Tin, Iron };

struct Item { oz::string name = "junk"; Metal metal; int32_t id; float wear = 0.5F; };
OZ_DESCRIBE(Item, "item", name, metal, id, wear)

struct Hero { oz::string title; oz::vector<Item> bag; oz::ptr<Item> best; oz::ptr<Hero> teacher; int32_t health; Job job; int32_t mana = 50; };
OZ_DESCRIBE(Hero, "hero", title, bag, best, teacher, health, job, mana)

struct Coin { int32_t copper; };
OZ_DESCRIBE(Coin, "coin", copper)

struct Hoard { Coin first; Coin pair[2]; oz::vector<Coin> pile; oz::map<int32_t, Coin> debts; std::optional<Coin> tip, none; oz::map<Coin, int32_t> counts; };
OZ_DESCRIBE(Hoard, "hoard", first, pair, pile, debts, tip, none, counts)

template <class> struct Machine { enum class Phase { Idle, Run, Dead }; };

struct Price { int32_t gold, tax; };
OZ_DESCRIBE(Price, "price", gold, tax)

struct Npc { Machine<int>::Phase phase; Price fare; };
OZ_DESCRIBE(Npc, "npc", phase, fare)

enum class Side : bool { Foe, Friend };
enum class Guild { Mages, Bards, Monks, Kings = 5000 };
OZ_DESCRIBE_ENUM(Guild, "guild", Mages, Kings)
enum Ill { Wet = 1, Hot = 2, Cold = 4 };
OZ_DESCRIBE_FLAGS(Ill, "ill", Wet)

struct Badge { Side side; Guild guild; Ill ill; };
OZ_DESCRIBE(Badge, "badge", side, guild, ill)

enum Bits { Red = 1, Green = 2, Friend = 4 };

struct Mask { Bits bits; };
OZ_DESCRIBE(Mask, "mask", bits)

} // namespace today

namespace
{

enum class Command : uint8_t { Rest, Move, Attack };
enum State : uint16_t { Wet = 1, Cold = 0x8000 };
OZ_DESCRIBE_FLAGS(State, "state", Wet, Cold)

struct Vector2 { float x, y; };

struct Unit;

struct Order {
	Command command;
	union {
		int32_t plot;
		oz::handle<Unit> foe;
	};
};
OZ_DESCRIBE(Order, "order", command, OZ_WHEN(plot, command, Command::Move), OZ_WHEN(foe, command, Command::Attack))

class Purse {
public:
	void add(int64_t gold) { gold_ += gold; }

private:
	OZ_FRIEND(Purse);
	int64_t gold_ = 0;
};
OZ_DESCRIBE(Purse, "purse", gold_)

struct Unit {
	double speed;
	Purse purse;
	std::bitset<64> techs;
	oz_mutex mutex;
	State state;
	unsigned int level : 5;
	bool is_hero : 1;
	std::array<std::array<int16_t, 3>, 2> grid;
	std::optional<Command> next;
	std::pair<int8_t, float> bonus;
	Vector2 pos;
	Order order;
	oz::vector<oz::vector<Command>> plans;
	oz::map<Command, oz::ptr<Unit>> leaders;
};
OZ_DESCRIBE(Unit, "unit", speed, purse, techs, mutex, state, level, is_hero, grid, next, bonus, pos.x, pos.y, order, plans, leaders)

struct Vague {
	int32_t kind;
	union {
		int16_t small;
		int32_t large;
	};
};
OZ_DESCRIBE(Vague, "vague", kind, small)

struct Padded { uint8_t first; int32_t second; };
OZ_DESCRIBE(Padded, "padded", first, second)

oz_cursor part_of(const oz::zone &zone, const void *object, const char *path)
{
	oz_cursor cursor{};

	EXPECT(!oz_cursor_open(zone, oz_handle_of(zone, object), &cursor) && !oz_cursor_find(&cursor, path, &cursor));
	return cursor;
}

int64_t number_at(const oz::zone &zone, const void *object, const char *path)
{
	const oz_cursor cursor = part_of(zone, object, path);
	oz_scalar scalar{};

	oz_cursor_read(&cursor, &scalar);
	return scalar.as.integer;
}

void each_member_has_its_kind(const oz::zone &zone)
{
	Unit *unit = zone.make<Unit>();
	std::string kinds;

	for (const char *path : { "mutex", "state", "grid", "next", "bonus", "plans", "leaders" }) {
		const oz_cursor cursor = part_of(zone, unit, path);
		char text[256];

		oz_cursor_format(&cursor, text, sizeof(text));
		kinds += text + std::string(" ");
	}
	EXPECT(kinds == "mutex state i16[2][3] optional<Command> pair<i8,float> list<list<Command>> map<Command,handle<unit>> ");
	// Both widths and all compilers have to agree on the layout.
	EXPECT(oz_schema_checksum(zone) == 0x6abb2878);

	unit->purse.add(1LL << 40);
	unit->level = 21;
	unit->is_hero = true;
	unit->grid[1][2] = -6;
	unit->order.command = Command::Move;
	unit->order.plot = 77;
	unit->plans = { {}, { Command::Attack } };
	EXPECT(number_at(zone, unit, "purse.gold_") == 1LL << 40 && number_at(zone, unit, "level") == 21);
	EXPECT(number_at(zone, unit, "is_hero") == 1 && number_at(zone, unit, "grid[1][2]") == -6);
	EXPECT(number_at(zone, unit, "order.plot") == 77 && number_at(zone, unit, "plans[1][0]") == 2);
	oz_cursor next = part_of(zone, unit, "next");

	EXPECT(oz_cursor_unwrap(&next, &next) == 0);
	unit->next = Command::Attack;
	next = part_of(zone, unit, "next");
	EXPECT(oz_cursor_unwrap(&next, &next) == 1 && *static_cast<Command *>(next.address) == Command::Attack);
}

void a_save_has_every_member_and_no_padding(const oz::zone &zone)
{
	const std::string path = scratch_path();
	Padded *padded = zone.find_or_make<Padded>("padded");

	std::memset(static_cast<void *>(padded), 0xee, sizeof(*padded));
	zone.find_or_make<Vague>("vague")->large = 0x12345678;
	EXPECT(zone.save(path.c_str()));
	const oz::zone loaded = oz::zone::load(path.c_str(), nullptr, unnamed);

	EXPECT(loaded.find<Vague>("vague")->large == 0x12345678);
	EXPECT(!std::memcmp(static_cast<void *>(loaded.find<Padded>("padded")), "\xee\0\0\0\xee\xee\xee\xee", sizeof(*padded)));
	EXPECT(!unlink(path.c_str()));
}

void assignment_leaves_a_lock_alone(const oz::zone &zone)
{
	Unit *unit = zone.make<Unit>(), *other = zone.make<Unit>();
	oz::lock_guard guard(unit->mutex);

	unit->level = 3;
	*other = *unit;
	EXPECT(other->level == 3 && oz::lock_guard(other->mutex, 0));
	*unit = Unit{};
	EXPECT(unit->level == 0 && oz_mutex_lock(zone, &unit->mutex, 0) < 0 && errno == ETIMEDOUT);
}

void an_array_of_objects_is_one_object(const oz::zone &zone)
{
	const oz::span<today::Item> items = zone.make_array<today::Item>(3);
	const oz_handle object = oz_handle_of(zone, items.data());

	EXPECT(zone.cast_array<today::Item>(object).size() == 3 && items[2].name == "junk");
	EXPECT(error_of([&] { return zone.cast_array<Padded>(object).data(); }) == EPROTOTYPE);
	EXPECT(zone.destroy(items.data()) && !count_storage(zone));
}

void a_patch_converts_by_rule_and_by_a_lambda(const oz::zone &zone)
{
	const std::string path = scratch_path(), titles[] = { "page", "knight" };
	old::Hero *was = zone.find_or_make<old::Hero>("hero", int16_t{ 7 }, old::Job::Cleric, 1);
	oz::patch patch;

	was->bag = { { 4, old::Iron }, { 5, old::Gold } };
	was->best = &was->bag[1];
	was->mentor = zone.make<old::Hero>(int16_t{ 99 });
	EXPECT(zone.save(path.c_str()));
	auto load = [&] { return oz::zone::load(path.c_str(), nullptr, unnamed, patch); };

	patch.type<today::Hero>().rename("hero", "hp", "health");
	EXPECT(error_of([&] { return static_cast<oz_zone *>(load()); }) == EPROTOTYPE && std::strstr(oz_last_error(), "'rank'"));
	patch.drop("hero", "rank").drop("hero", "mentor").convert([&](const old::Hero &from, today::Hero &to) {
		to.title = titles[from.rank];
		to.teacher = reinterpret_cast<today::Hero *>(from.mentor.get());
	});
	const oz::zone loaded = load();
	const today::Hero *hero = loaded.find<today::Hero>("hero");

	EXPECT(hero->health == 7 && hero->job == today::Job::Cleric && hero->title == "knight" && hero->mana == 50);
	EXPECT(hero->best == &hero->bag[1] && hero->best->id == 5 && hero->best->name == "junk" && hero->best->wear == 0.5F);
	EXPECT(hero->bag[0].metal == today::Iron && hero->bag[1].metal == today::Gold);
	EXPECT(hero->teacher->health == 99 && hero->teacher->job == today::Job::Warrior);
	EXPECT(!unlink(path.c_str()));
}

// After a rename its bytes could be copied, and most of the pile is pages that were never written.
void a_lambda_gets_each_struct_wherever_it_lies(const oz::zone &zone)
{
	const std::string path = scratch_path();
	old::Hoard *was = zone.find_or_make<old::Hoard>("hoard");
	auto load = [&](oz::patch &patch) { return oz::zone::load(path.c_str(), nullptr, unnamed, patch); };
	auto refuses = [&](oz::patch &patch, const char *cause) {
		return error_of([&] { return static_cast<oz_zone *>(load(patch)); }) == EPROTOTYPE && std::strstr(oz_last_error(), cause);
	};
	oz::patch renaming, dropping, misnamed;

	was->first = { 1 };
	was->pair[1] = { 2 };
	was->pile.resize(10000);
	was->debts[7] = { 3 };
	was->tip = old::Coin{ 4 };
	zone.find_or_make<old::Coin>("loose", 5);
	EXPECT(zone.save(path.c_str()));

	renaming.rename("coin", "gold", "copper");
	dropping.drop("coin", "gold");
	for (oz::patch *patch : { &renaming, &dropping }) {
		size_t calls = 0;

		patch->convert([&](const old::Coin &from, today::Coin &to) { to.copper = 100 * from.gold + 1, calls++; });
		patch->convert([](const old::Hoard &, today::Hoard &to) { to.pile.push_back(to.first); });
		const oz::zone loaded = load(*patch);
		const today::Hoard *is = loaded.find<today::Hoard>("hoard");

		EXPECT(is->first.copper == 101 && is->pair[0].copper == 1 && is->pair[1].copper == 201);
		EXPECT(is->pile[5000].copper == 1 && is->pile[10000].copper == 101 && is->debts.at(7).copper == 301);
		EXPECT(is->tip->copper == 401 && !is->none && loaded.find<today::Coin>("loose")->copper == 501 && calls == 10006);
	}

	misnamed.type<today::Hoard>().drop("coin", "gold").convert([](const old::Misnamed &, today::Coin &) {});
	EXPECT(refuses(misnamed, "'old_coin'"));

	oz::patch keyed;

	was->counts[{ 6 }] = 1;
	EXPECT(zone.save(path.c_str()));
	keyed.type<today::Hoard>().drop("coin", "gold").convert([](const old::Coin &from, today::Coin &to) { to.copper = from.gold; });
	EXPECT(refuses(keyed, "a map's key"));
	EXPECT(!unlink(path.c_str()));
}

// This file names none of those enumerators, since that alone would make clang define them.
void an_enum_in_a_template_goes_by_name(const oz::zone &zone)
{
	const std::string path = scratch_path();
	oz::patch patch;

	zone.find_or_make<old::Npc>("npc")->phase = old::Machine<int>::Phase{ 1 };
	EXPECT(zone.save(path.c_str()));
	patch.type<today::Npc>();
	EXPECT(oz::zone::load(path.c_str(), nullptr, unnamed, patch).find<today::Npc>("npc")->phase == today::Machine<int>::Phase{ 2 });
	EXPECT(!unlink(path.c_str()));
}

void an_enum_of_bool_and_what_a_list_omits_go_by_name(const oz::zone &zone)
{
	const std::string path = scratch_path();
	oz::patch patch;

	zone.find_or_make<old::Badge>("badge", old::Side::Foe, old::Guild::Monks, old::Both);
	EXPECT(zone.save(path.c_str()));
	patch.type<today::Badge>();
	const oz::zone loaded = oz::zone::load(path.c_str(), nullptr, unnamed, patch);
	const today::Badge *badge = loaded.find<today::Badge>("badge");

	EXPECT(badge->side == today::Side::Foe);
	EXPECT(badge->guild == today::Guild::Monks);
	EXPECT(badge->ill == (today::Wet | today::Cold));
	EXPECT(!unlink(path.c_str()));
}

void a_number_with_no_name_is_refused_once_a_name_has_moved(const oz::zone &zone)
{
	const std::string path = scratch_path();
	oz::patch patch;

	zone.find_or_make<old::Mask>("mask")->bits = static_cast<old::Bits>(old::Red | old::Friend);
	EXPECT(zone.save(path.c_str()));
	const oz::zone loaded = oz::zone::load(path.c_str(), nullptr, unnamed);

	EXPECT(error_of([&] { return loaded.find<today::Mask>("mask"); }) == EPROTOTYPE && std::strstr(oz_last_error(), "'Friend'"));
	patch.type<today::Mask>();
	EXPECT(error_of([&] { return static_cast<oz_zone *>(oz::zone::load(path.c_str(), nullptr, unnamed, patch)); }) == ERANGE);
	EXPECT(!unlink(path.c_str()));
}

void a_lambda_between_two_types_is_told_its_rename(const oz::zone &zone)
{
	const std::string path = scratch_path();
	oz::patch patch;
	auto load = [&] { return oz::zone::load(path.c_str(), nullptr, unnamed, patch); };

	zone.find_or_make<old::Npc>("npc")->fare.gold = 50;
	EXPECT(zone.save(path.c_str()));
	patch.type<today::Npc>().convert([](const old::Coin &from, today::Price &to) { to.tax = from.gold / 10; });
	EXPECT(error_of([&] { return static_cast<oz_zone *>(load()); }) == EPROTOTYPE);
	EXPECT(std::strstr(oz_last_error(), R"(rename("coin", "price"))"));
	patch.rename("coin", "price");
	EXPECT(load().find<today::Npc>("npc")->fare.tax == 5);
	EXPECT(!unlink(path.c_str()));
}

} // namespace

int main()
{
	return run_tests("describe", {
		TEST(each_member_has_its_kind), TEST(a_save_has_every_member_and_no_padding), TEST(assignment_leaves_a_lock_alone),
		TEST(an_array_of_objects_is_one_object), TEST(a_patch_converts_by_rule_and_by_a_lambda),
		TEST(a_lambda_gets_each_struct_wherever_it_lies), TEST(an_enum_in_a_template_goes_by_name),
		TEST(an_enum_of_bool_and_what_a_list_omits_go_by_name), TEST(a_number_with_no_name_is_refused_once_a_name_has_moved),
		TEST(a_lambda_between_two_types_is_told_its_rename),
	});
}
