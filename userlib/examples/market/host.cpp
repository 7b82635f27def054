// SPDX-License-Identifier: MIT
// host FRONT RULES SAVE: go on from SAVE if there is one, run the script RULES, and keep FRONT running for some days.
#include <filesystem>
#include <future>
#include <memory>
#include <set>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lua.hpp>
#include <objzone/link.h>
#include <objzone/lua.h>

#include "world.hpp"

// A script that has been lent a zone.
class Rules {
public:
	Rules(const char *path, oz_zone *zone)
	{
		lua_State *L = state_.get();

		expect(L, "there is memory for Lua");
		luaL_openlibs(L);
		check(luaL_loadfile(L, path));
		oz_lua_push_zone(L, zone);
		check(lua_pcall(L, 1, 0, 0));
	}

	void call(const char *function)
	{
		lua_getglobal(state_.get(), function);
		check(lua_pcall(state_.get(), 0, 0, 0));
	}

private:
	std::unique_ptr<lua_State, decltype(&lua_close)> state_{ luaL_newstate(), lua_close };

	void check(int status)
	{
		if (status != LUA_OK)
			throw std::runtime_error(luaL_tolstring(state_.get(), -1, nullptr));
	}
};

static oz::zone new_game(const char *name)
{
	static const char *const names[TRADERS] = { "Ulf", "Signe", "Zoë", "Marek", "Ines", "Tove" };
	static const char *const goods[ITEMS_EACH] = { "anvil", "rope", "lantern", "salt", "map" };
	oz::zone zone(name, 64 << 20, OZ_CREATE | OZ_EXCL);
	World *world = zone.find_or_make<World>("world");

	for (int i = 0; i < TRADERS; i++) {
		Trader *trader = zone.make<Trader>(names[i], GOLD_EACH);

		for (int j = 0; j < ITEMS_EACH; j++)
			trader->bag.emplace_back(1 + i * ITEMS_EACH + j, goods[j]);
		world->traders[trader_id(i)] = trader;
	}
	return zone;
}

static oz::zone load_game(const char *name, const char *rules, const char *save)
{
	oz::patch patch;
	Rules types_of_scripts(rules, patch.schema());

	patch.type<World>();
#ifdef PATCHED
	patch.rename("trader", "name", "title");
#endif
	return oz::zone::load(save, name, 0, patch);
}

// No gold or item has been lost or made, whatever has happened.
static void audit(const World *world)
{
	std::multiset<int32_t> worths;
	int64_t gold = 0, deals = 0;

	for (auto &&[id, trader] : world->traders) {
		gold += trader->gold;
		deals += trader->deals;
		for (const Item &item : trader->bag)
			worths.insert(item.worth);
	}
	expect(gold == int64_t{ TRADERS } * GOLD_EACH, "all the gold is there");
	expect(deals == world->trades, "each trade was whole");
	for (int worth = 1; worth <= TRADERS * ITEMS_EACH; worth++)
		expect(worths.count(worth) == 1, "each item is in one bag");
}

static void report(World *world, const char *when)
{
	oz::transaction reading(world->lock);
	const Trader &first = *world->traders.at(trader_id(0));

	audit(world);
	std::cout << "host: " << when << ", the books balance at trade " << world->trades << ", and " << first << " has "
		  << first.gold << " gold\n";
	reading.commit();
}

// Save the game, whatever the front and the rules are doing. Then audit the file, and return its
// number of trades.
static int32_t autosave(const oz::zone &zone, const char *path)
{
	zone.save(path);

	oz::zone saved = oz::zone::open_save(path);
	const World *world = saved.find<World>("world");

	audit(world);
	expect(!world->day || oz_name_find(saved, "our stall"), "the save has the day's town");
	return world->trades;
}

// Serve a front's calls until it ends, and save on each new day. Return how it ended, as waitpid() has it.
static int serve_front(const oz::zone &zone, World *world, std::vector<const char *> argv, const char *save)
{
	auto start_saving = [&] {
		return std::async(std::launch::async, [&] { return autosave(zone, save); });
	};
	std::future<int32_t> saving = start_saving();
	int32_t saved_day = world->day;
	int status = 0;
	pid_t front;

	argv.push_back(nullptr);
	expect(!posix_spawn(&front, argv[0], nullptr, nullptr, const_cast<char **>(argv.data()), environ), "the front starts");
	while (!waitpid(front, &status, WNOHANG)) {
		oz::throw_unless(!oz_link_serve(zone, 10) || oz_errno == ETIMEDOUT);
		if (saved_day != world->day && saving.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
			saved_day = world->day;
			saving.get();
			saving = start_saving();
		}
	}
	saving.get();
	return status;
}

static void play(char **argv)
{
	const char *front = argv[1], *save = argv[3];
	std::string name = "market-" + std::to_string(getpid());
	bool is_old = std::filesystem::exists(save);
	oz::zone zone = is_old ? load_game(name.c_str(), argv[2], save) : new_game(name.c_str());
	World *world = zone.find<World>("world");
	Rules rules(argv[2], zone);

	expect(world, "the save has a world");
	std::string last_day = std::to_string(world->day + DAYS);
	int32_t fatal_trade = (world->day + 1) * TRADES_A_DAY + TRADES_A_DAY / 2;

	rules.call("open_market");
	report(world, is_old ? "after the load" : "in a new game");

	int status = serve_front(zone, world, { front, name.c_str(), last_day.c_str(), std::to_string(fatal_trade).c_str() }, save);

	expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "the first front is killed");
	// Nobody has undone the front's last trade yet, and still no save has half of it.
	int32_t saved_trades = autosave(zone, save);

	std::cout << "host: the autosave is whole, at trade " << saved_trades << '\n';
	report(world, "after the kill");
	expect(world->trades == fatal_trade, "only the unfinished trade is lost");

	expect(!serve_front(zone, world, { front, name.c_str(), last_day.c_str() }, save), "the second front finishes");
	report(world, "at the end");
	oz::throw_unless(!oz_check(zone));
	autosave(zone, save);
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		std::cerr << "usage: " << argv[0] << " FRONT RULES SAVE\n";
		return 2;
	}
	return run(play, argv);
}
