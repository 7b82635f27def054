// SPDX-License-Identifier: MIT
// The world that the front and the host share. With PATCHED defined, it is that of the game's next version.
#ifndef MARKET_WORLD_HPP
#define MARKET_WORLD_HPP

#include <iostream>

#include <objzone.hpp>

constexpr int TRADERS = 6, ITEMS_EACH = 5, GOLD_EACH = 1000, TRADES_A_DAY = 200, DAYS = 3;
constexpr int PATIENCE_MS = 60000;

#ifndef PATCHED

struct Item { int32_t worth; oz::string name; };
OZ_DESCRIBE(Item, "item", worth, name)

struct Trader { oz::string name; int32_t gold; int32_t deals; oz::vector<Item> bag; };
OZ_DESCRIBE(Trader, "trader", name, gold, deals, bag)

inline std::ostream &operator<<(std::ostream &out, const Trader &trader) { return out << trader.name; }

#else

// Items have gained a weight. A trader's name has become a title, gold has 64 bits, and fame is new.
struct Item { int32_t worth; oz::string name; float weight; };
OZ_DESCRIBE(Item, "item", worth, name, weight)

struct Trader { oz::string title; oz_i64 gold; int32_t deals; oz::vector<Item> bag; int32_t fame = 50; };
OZ_DESCRIBE(Trader, "trader", title, gold, deals, bag, fame)

inline std::ostream &operator<<(std::ostream &out, const Trader &trader)
{
	return out << trader.title << " (fame " << trader.fame << ")";
}

#endif

// The lock guards changes to this and to the traders. Each day's town is an arena, which rules.lua fills.
struct World {
	oz_txlock lock;
	oz::map<uint32_t, oz::ptr<Trader>> traders;
	int32_t trades, day;
	oz_arena town;
};
OZ_DESCRIBE(World, "world", lock, traders, trades, day, town)

inline uint32_t trader_id(int index) { return 100 + index % TRADERS; }

inline void expect(bool is_true, const char *what)
{
	if (!is_true)
		throw std::runtime_error(std::string("it is not true that ") + what);
}

// main(), for a game that throws.
inline int run(void (*game)(char **argv), char **argv)
{
	try {
		std::cout << std::unitbuf;
		game(argv);
		return 0;
	} catch (const std::exception &error) {
		std::cerr << argv[0] << ": " << error.what() << '\n';
		return 1;
	}
}

#endif // MARKET_WORLD_HPP
