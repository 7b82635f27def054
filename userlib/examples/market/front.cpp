// SPDX-License-Identifier: MIT
// front ZONE LAST-DAY [FATAL-TRADE]: make trades at the host's prices. The host starts this program.
#include <csignal>
#include <utility>

#include <objzone/link.h>

#include "world.hpp"

// One item changes hands. Gold and goods are in two objects, and a kill must not part them.
static void trade(World *world, const oz::ptr<Trader> &seller, const oz::ptr<Trader> &buyer, int32_t price, bool is_fatal)
{
	oz::transaction deal(world->lock);

	buyer->gold -= price;
	buyer->bag.push_back(seller->bag.front());
	if (is_fatal) {
		std::cout << "front: " << *buyer << " has paid for the " << buyer->bag.back().name << ", and here comes SIGKILL\n";
		std::raise(SIGKILL);
	}
	seller->gold += price;
	seller->bag.erase(seller->bag.begin());
	seller->deals++;
	world->trades++;
	deal.commit();
}

// The host stays attached, and its pointers and its script's variables stay good.
static void quickload(const oz::zone &zone, const oz::zone &quicksave, const World *world)
{
	int32_t undone = world->trades;

	zone.restore(quicksave);
	expect(zone.checksum() == quicksave.checksum(), "the world is that of the quicksave");
	std::cout << "front: quickload from trade " << undone << " back to trade " << world->trades << ", on day " << world->day << '\n';
}

static void play(char **argv)
{
	oz::zone zone(argv[1]);
	World *world = zone.find<World>("world");
	oz_symbol price_of = oz_link_import(zone, "price_of", "i32(i32)"), travel = oz_link_import(zone, "travel", "void()");
	int last_day = std::stoi(argv[2]), fatal_trade = argv[3] ? std::stoi(argv[3]) : -1;
	oz_value worth, price;

	expect(world, "the zone has a world");
	oz::throw_unless(!oz_link(zone, nullptr, nullptr));
	// Taking the lock undoes what an earlier front left half done. After that, reading needs no lock:
	// one front runs at a time, and the host writes only during its calls.
	oz::transaction(world->lock).commit();
	std::cout << "front: " << 8 * sizeof(void *) << "-bit, and goes on from trade " << world->trades << '\n';

	oz::zone quicksave = zone.snapshot();
	bool has_regrets = fatal_trade < 0;

	while (world->trades < last_day * TRADES_A_DAY) {
		if (world->day == last_day && std::exchange(has_regrets, false))
			quickload(zone, quicksave, world);

		Trader *seller = world->traders.at(trader_id(world->trades));
		Trader *buyer = world->traders.at(trader_id(world->trades + 1));

		// The host takes the lock too, so it is called with none held.
		if (world->trades >= world->day * TRADES_A_DAY)
			oz::throw_unless(!oz_link_call(zone, travel, nullptr, 0, nullptr, PATIENCE_MS));
		worth.i32 = seller->bag.front().worth;
		oz::throw_unless(!oz_link_call(zone, price_of, &worth, 1, &price, PATIENCE_MS));
		trade(world, seller, buyer, price.i32, world->trades == fatal_trade);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		std::cerr << "Run the host, which starts this program.\n";
		return 2;
	}
	return run(play, argv);
}
