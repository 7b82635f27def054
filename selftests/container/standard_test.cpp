// SPDX-License-Identifier: GPL-2.0
// Random statements on our containers and on the standard ones, which have to agree in their contents,
// their results and the references that last. host/hpp_test.sh also builds this with the sanitizers.
#include <numeric>
#include <random>
#include <sstream>

#include <sys/mman.h>

#include "harness.hpp"

namespace
{

struct Target { int32_t id; };
OZ_DESCRIBE(Target, "target", id)

struct Cell {
	int16_t x, y;

	bool operator==(const Cell &other) const { return x == other.x && y == other.y; }
};
OZ_DESCRIBE(Cell, "cell", x, y)

struct Hash {
	size_t operator()(const Cell &cell) const { return static_cast<size_t>(cell.x * 100 + cell.y); }
	template <class T> size_t operator()(const T &key) const { return std::hash<T>()(key); }
};

template <class Side> struct Item {
	int32_t id;
	typename Side::string name;
	typename Side::template vector<int16_t> marks;
	typename Side::pointer target;

	bool operator==(const Item &other) const { return id == other.id && name == other.name && marks == other.marks && target == other.target; }
	bool operator<(const Item &other) const { return std::tie(id, name, marks) < std::tie(other.id, other.name, other.marks); }
};

template <class Side> struct World {
	typename Side::string text, other_text;
	typename Side::template vector<int32_t> numbers, other_numbers;
	typename Side::template vector<Item<Side>> items, other_items;
	typename Side::template map<typename Side::string, Item<Side>> named, other_named;
	typename Side::template map<int32_t, typename Side::string> words, other_words;
	typename Side::template map<Cell, int32_t> cells, other_cells;
};

struct Ours {
	using string = oz::string;
	using pointer = oz::ptr<Target>;
	template <class T> using vector = oz::vector<T>;
	template <class Key, class Value> using map = oz::map<Key, Value>;
};

struct Theirs {
	using string = std::string;
	using pointer = Target *;
	template <class T> using vector = std::vector<T>;
	template <class Key, class Value> using map = std::unordered_map<Key, Value, Hash>;
};

OZ_DESCRIBE(Item<Ours>, "item", id, name, marks, target)
OZ_DESCRIBE(World<Ours>, "world", text, other_text, numbers, other_numbers, items, other_items, named, other_named,
	    words, other_words, cells, other_cells)

std::string shown(int64_t number) { return std::to_string(number); }
std::string shown(std::string_view text) { return std::string(text); }
std::string shown(const Cell &cell) { return shown(cell.x) + ":" + shown(cell.y); }
template <class Side> std::string shown(const Item<Side> &item);

template <class List> std::string shown_list(const List &list)
{
	std::string text = "[";

	for (const auto &element : list)
		text += shown(element) + ",";
	return text + "]";
}

template <class Side> std::string shown(const Item<Side> &item)
{
	return shown(item.id) + shown(item.name) + shown_list(item.marks) + (item.target ? shown(item.target->id) : "-");
}

template <class Map> std::string shown_map(const Map &map)
{
	std::vector<std::string> entries;

	entries.reserve(map.size());
	for (const auto &[key, value] : map)
		entries.push_back(shown(key) + "=" + shown(value));
	std::sort(entries.begin(), entries.end());
	return shown_list(entries) + shown(static_cast<int64_t>(map.size()));
}

// The same numbers for both sides, and what the statements have returned.
class Run {
public:
	std::ostringstream log;

	Run(unsigned int seed, Target *const *targets) : random_(seed), targets_(targets) {}

	size_t below(size_t limit) { return random_() % limit; }
	template <class List> auto place_in(List &list) { return list.begin() + static_cast<std::ptrdiff_t>(below(list.size() + 1)); }
	template <class List> auto &element_of(List &list) { return list[below(list.size())]; }

	void make(int32_t &number) { number = static_cast<int32_t>(below(40)); }
	void make(std::string &text) { text = std::string(below(3) ? 1 : 30, static_cast<char>('a' + below(20))); }
	void make(oz::string &text) { text = any<std::string>(); }
	void make(Cell &cell) { cell = { static_cast<int16_t>(below(6)), static_cast<int16_t>(below(6)) }; }

	template <class Side> void make(Item<Side> &item)
	{
		make(item.id);
		make(item.name);
		item.marks.resize(below(3), 7);
		item.target = targets_[below(3)];
	}

	template <class T> T any()
	{
		T value{};

		make(value);
		return value;
	}

private:
	std::minstd_rand random_;
	Target *const *targets_;
};

template <class Text> void change_text(Run &run, Text &text, Text &other)
{
	const size_t at = run.below(text.size() + 2), count = run.below(5);
	const std::string word = run.any<std::string>();

	switch (run.below(17)) {
	case 0: text += word; break;
	case 1: text = text.size() < 99 ? text + text : word; break;
	case 2: text.append(text, 0, count); break;
	case 3: text.insert(at, text.c_str() + text.size() / 2, text.size() / 4); break;
	case 4: text.erase(at, count); break;
	case 5: text.replace(at, count, word); break;
	case 6: text = text.substr(at); break;
	case 7: text.resize(count * 3, '!'); break;
	case 8: std::swap(text, other); break;
	case 9: other = std::move(text), text = {}; break;
	case 10: text.at(at) = '#'; break;
	case 11: std::reverse(text.begin(), text.end()); break;
	case 12: text.erase(std::remove(text.begin(), text.end(), word[0]), text.end()); break;
	case 13: text = text.c_str() + std::min(count, text.size()); break;
	case 14: text.push_back('\0'), text.insert(text.begin(), 'x'); break;
	case 15: text.assign(count, 'z'); break;
	default: run.log << text.find(word[0]) << text.rfind(other) << (text < other) << (text == word) << (text.compare(other) < 0);
	}
}

// With room, nothing moves that the standard would not move.
template <class List> void change_list_with_room(Run &run, List &list, List &other)
{
	using T = typename List::value_type;
	list.reserve(list.size() + 3);
	const T *first = &list[0];

	switch (run.below(6)) {
	case 0: list.push_back(list.back()), list.emplace_back(); break;
	case 1: list.insert(list.end(), 2, list[0]); break;
	case 2: list.resize(1); break;
	case 3: list.swap(other), other.swap(list); break;
	case 4: other = std::move(list), list.swap(other); break; // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
	default: list = List(1, run.any<T>());
		 first = &list[0];
	}
	run.log << (first == list.data());
}

template <class List> void change_full_list(Run &run, List &list, List &other)
{
	using T = typename List::value_type;
	const auto at = run.place_in(list);
	T &element = run.element_of(list);

	switch (run.below(15)) {
	case 0: list.push_back(element); break;
	case 1: run.log << shown(*list.insert(at, element)); break;
	case 2: run.log << shown(list.emplace_back(element)); break;
	case 3: list.resize(run.below(12), element); break;
	case 4: run.log << list.erase(list.begin(), at) - list.begin(); break;
	case 5: list.erase(std::remove(list.begin(), list.end(), T(element)), list.end()); break;
	case 6: std::swap(element, list.front()); break;
	case 7: element = list.back(); break;
	case 8: list.pop_back(); break;
	case 9: std::rotate(list.begin(), at, list.end()); break;
	case 10: list.insert(at, 2, element); break;
	case 11: other.push_back(std::move(element)), element = T(); break;
	case 12: std::fill(list.begin(), at, run.any<T>()); break;
	case 13: element = std::exchange(list.back(), run.any<T>()); break;
	default: change_list_with_room(run, list, other);
	}
}

template <class List> void change_list(Run &run, List &list, List &other)
{
	using T = typename List::value_type;
	const T value = run.any<T>();

	if (!list.empty() && run.below(2))
		return change_full_list(run, list, other);
	switch (run.below(14)) {
	case 0: std::stable_sort(list.begin(), list.end()); break;
	case 1: list.insert(run.place_in(list), other.begin(), other.begin() + static_cast<std::ptrdiff_t>(other.size() / 2)); break;
	case 2: other = list; break;
	case 3: std::swap(list, other); break;
	case 4: list = { value, value }; break;
	case 5: list.erase(std::unique(list.begin(), list.end()), list.end()); break;
	case 6: run.log << shown(list.at(run.below(list.size() + 1))) << (list == other) << (list < other); break;
	case 7: list = std::vector<T>(other); break;
	case 8: list.shrink_to_fit(), std::reverse(list.begin(), list.end()); break;
	case 9: std::stable_partition(list.begin(), list.end(), [&](const T &one) { return one < value; }); break;
	case 10: {
		List local = list;

		local.insert(local.begin(), value);
		other = std::move(local);
		break;
	}
	default: list.push_back(value);
	}
}

template <class Map> void change_map(Run &run, Map &map, Map &other)
{
	using Key = std::conditional_t<std::is_convertible_v<typename Map::key_type, std::string_view>, std::string, typename Map::key_type>;
	using Value = typename Map::mapped_type;
	const Key key = run.any<Key>(), second = run.any<Key>();
	const Value value = run.any<Value>();

	switch (run.below(16)) {
	case 0: run.log << map.try_emplace(key, value).second << map.insert({ second, value }).second; break;
	case 1: run.log << shown(map.insert_or_assign(key, map[second]).first->second); break;
	case 2: run.log << map.erase(key) << map.count(second) << (map == other); break;
	case 3: run.log << shown(map.at(key)); break;
	case 4: other = map; break;
	case 5: std::swap(map, other); break;
	case 6: map.insert(other.begin(), other.end()); break;
	case 7:
		for (auto at = map.begin(); at != map.end();)
			at = at->second < value ? map.erase(at) : std::next(at);
		break;
	case 8:
		for (auto [its_key, copy] : map)
			copy = value;
		break;
	case 9:
		for (auto &[its_key, its] : map)
			its = shown(its_key) < shown(key) ? value : its;
		break;
	case 10: {
		Value &held = map[key];

		for (int i = 0; i < 20; i++)
			map[run.any<Key>()];
		held = value;
		run.log << (&held == &map.at(key));
		break;
	}
	case 11: {
		Value &one = map[key];

		if (!(key == second))
			std::swap(one, map[second]);
		break;
	}
	case 12: {
		Map local = map;

		local.erase(key);
		other = std::move(local);
		break;
	}
	case 13: map = {}; break;
	default: map[key] = value;
	}
}

template <class Side> std::string step(Run &run, World<Side> &world)
{
	run.log.str("");
	try {
		switch (run.below(6)) {
		case 0: change_text(run, world.text, world.other_text); break;
		case 1: change_list(run, world.numbers, world.other_numbers); break;
		case 2: change_list(run, world.items, world.other_items); break;
		case 3: change_map(run, world.named, world.other_named); break;
		case 4: change_map(run, world.words, world.other_words); break;
		default: change_map(run, world.cells, world.other_cells);
		}
	} catch (const std::out_of_range &) {
		run.log << "out of range";
	}
	run.log << shown(world.text) << shown(world.other_text) << shown_list(world.numbers) << shown_list(world.other_numbers)
		<< shown_list(world.items) << shown_list(world.other_items) << shown_map(world.named) << shown_map(world.other_named)
		<< shown_map(world.words) << shown_map(world.other_words) << shown_map(world.cells) << shown_map(world.other_cells);
	return run.log.str();
}

unsigned int setting(const char *name)
{
	const char *text = std::getenv(name);

	return text ? static_cast<unsigned int>(std::stoul(text)) : 1;
}

// @around is given each statement on our side, to run.
template <class Around> void compare(const oz::zone &zone, bool is_local, Around around)
{
	Target *const targets[] = { nullptr, zone.make<Target>(1), zone.make<Target>(2) };
	const unsigned int first = 1000 * setting("SEED");

	for (unsigned int seed = first; seed <= first + 12 / setting("TEST_DIVISOR") && !has_failed; seed++) {
		Run ours(seed, targets), theirs(seed, targets);
		World<Ours> local{}, *world = is_local ? &local : zone.make<World<Ours>>();
		World<Theirs> model{};

		for (int i = 0; i < 400 && !has_failed; i++) {
			const std::string got = around([&] { return step(ours, *world); }), wanted = step(theirs, model);

			EXPECT(got == wanted);
			if (has_failed)
				std::printf("# seed %u, step %d:\n# %s\n# %s\n", seed, i, got.c_str(), wanted.c_str());
		}
		EXPECT(zone.destroy(is_local ? nullptr : world) && !count_storage(zone));
	}
}

void in_a_zone(const oz::zone &zone) { compare(zone, false, [](auto statement) { return statement(); }); }
void as_locals(const oz::zone &zone) { compare(zone, true, [](auto statement) { return statement(); }); }

void in_transactions(const oz::zone &zone)
{
	auto *lock = static_cast<oz_txlock *>(oz_ptr(zone, oz_alloc(zone, sizeof(oz_txlock), 0)));

	compare(zone, false, [&](auto statement) {
		oz::transaction tx(*lock);
		std::string result = statement();

		tx.commit();
		return result;
	});
}

// All that a save has, but for its counters.
std::string contents_of(const oz::zone &zone)
{
	const int fd = memfd_create("save", 0);

	EXPECT(!oz_save_fd(zone, fd) && !lseek(fd, 0, SEEK_SET));
	std::pair<oz::zone, std::string> loaded(oz::zone::adopt(oz_load_fd(fd, nullptr, OZ_LOCAL)), "");

	close(fd);
	oz_block_foreach(loaded.first, [](const oz_block_info *block, void *arg) {
		auto &[copy, text] = *static_cast<decltype(loaded) *>(arg);

		if (block->status == OZ_BLOCK_LIVE)
			text.append(std::to_string(block->object)).append(static_cast<char *>(oz_ptr(copy, block->object)), block->size);
		return 0;
	}, &loaded);
	return loaded.second;
}

// No statement calls touch().
void an_abort_leaves_the_zone_as_it_was(const oz::zone &zone)
{
	Target *const targets[] = { nullptr, zone.make<Target>(1), zone.make<Target>(2) };
	auto *lock = static_cast<oz_txlock *>(oz_ptr(zone, oz_alloc(zone, sizeof(oz_txlock), 0)));
	const oz::ptr<World<Ours>> world = zone.make<World<Ours>>();
	Run run(setting("SEED"), targets);

	for (unsigned int round = 0; round < 600 / setting("TEST_DIVISOR") && !has_failed; round++) {
		oz::transaction(*lock).commit();
		step(run, *world);
		const std::string before = contents_of(zone);
		oz::transaction tx(*lock);

		for (size_t left = run.below(8) + 1; left; left--)
			step(run, *world);
		for (auto &item : world->items) {
			if (item.target)
				item.target->id++;
			item.target = zone.make<Target>(7);
		}
		EXPECT(round % 8 || contents_of(zone) == before);
		tx.abort();
		EXPECT(contents_of(zone) == before);
	}
}

void a_map_is_walked_both_ways_and_while_it_grows(const oz::zone &zone)
{
	auto &words = zone.make<World<Ours>>()->words;
	std::vector<int32_t> forwards, backwards;

	for (int32_t i = 0; i < 50; i++)
		words[i];
	for (auto &[key, word] : words) {
		if (key < 50) {
			word += "seen";
			words[100 + key] = words[200 + key];
		}
	}
	EXPECT(std::count_if(words.begin(), words.end(), [](const auto &entry) { return entry.second == "seen"; }) == 50);
	for (const auto &entry : words)
		forwards.push_back(entry.first);
	for (auto at = words.rbegin(); at != words.rend(); ++at)
		backwards.insert(backwards.begin(), at->first);
	EXPECT(forwards == backwards && forwards.size() == 150);
	auto first = words.begin();

	words.swap(zone.make<World<Ours>>()->words);
	EXPECT(fails_with(ESTALE, [&] { ++first; }));
}

void a_value_comes_from_a_snapshot_whole_or_not_at_all(const oz::zone &zone)
{
	World<Ours> *world = zone.find_or_make<World<Ours>>("world");
	Target *target = zone.make<Target>(5);

	world->items = { { 1, "axe", { 2 }, nullptr }, { 2, "bow", {}, target } };
	world->named["axe"] = world->items[0];
	const oz::zone copy = zone.snapshot();
	World<Ours> *was = copy.find<World<Ours>>("world");

	world->items.clear();
	EXPECT(oz::assign(*world, *was) && world->items[1].target == target && was->named["axe"].name == "axe");
	world->items = { { 3, "club", {}, nullptr } };
	world->text = "now";
	zone.destroy(target);
	EXPECT(fails_with(ESTALE, [&] { world->items = was->items; }) && fails_with(ESTALE, [&] { oz::assign(*world, *was); }));
	EXPECT(world->text == "now" && world->items.size() == 1 && world->items[0].name == "club");
	EXPECT(fails_with(EROFS, [&] { was->named["bow"]; }));
}

void what_outlasts_its_zone_gives_an_error(const oz::zone &)
{
	oz::zone zone(nullptr, 1 << 20, unnamed);
	World<Ours> *world = zone.make<World<Ours>>();
	const oz::ptr<Target> target = zone.make<Target>(5);

	world->numbers = { 1 };
	const oz::vector<int32_t> copy = world->numbers;

	zone = oz::zone();
	EXPECT(fails_with(EFAULT, [&] { world->numbers.push_back(2); }) && fails_with(EFAULT, [&] { world->text.size(); }));
	EXPECT(fails_with(EFAULT, [&] { world->words[1]; }) && fails_with(EFAULT, [&] { target.get(); }) && copy[0] == 1);
}

} // namespace

int main()
{
	return run_tests("standard", {
		TEST(in_a_zone), TEST(as_locals), TEST(in_transactions), TEST(an_abort_leaves_the_zone_as_it_was),
		TEST(a_map_is_walked_both_ways_and_while_it_grows),
		TEST(a_value_comes_from_a_snapshot_whole_or_not_at_all), TEST(what_outlasts_its_zone_gives_an_error),
	});
}
