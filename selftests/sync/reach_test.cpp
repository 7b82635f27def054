// SPDX-License-Identifier: GPL-2.0
// What a transaction logs unasked in C++, and the locks that it takes for that.
// container/standard_test.cpp has the same for random statements.
#include <future>

#include "harness.hpp"

namespace
{

struct Hero {
	oz_mutex mutex;
	int32_t health;
	oz::vector<int32_t> scars;
};
OZ_DESCRIBE(Hero, "hero", mutex, health, scars)

struct Plot { int32_t yield; };
OZ_DESCRIBE(Plot, "plot", yield)

struct World {
	oz_txlock lock;
	oz_mutex mutex;
	int32_t gold;
	oz::ptr<Hero> hero;
	oz::ref<Plot> capital;
	oz::ptr<Plot> plots;
	oz::map<int32_t, Plot> towns;
};
OZ_DESCRIBE(World, "world", lock, mutex, gold, hero, capital, plots, towns)

World *make_world(const oz::zone &zone)
{
	World *world = zone.find_or_make<World>("world");

	world->hero = zone.find_or_make<Hero>("hero");
	world->hero->scars = { 0 };
	world->capital = zone.find_or_make<Plot>("capital");
	world->plots = zone.make_array<Plot>(100).data();
	world->towns[1];
	return world;
}

template <class Work> auto elsewhere(Work work) { return std::async(std::launch::async, work).get(); }

bool is_free(oz_mutex &mutex)
{
	return elsewhere([&] { return !error_of([&] { return oz::lock_guard(mutex, 0).owns_lock(); }); });
}

void each_way_to_a_value_logs_it(const oz::zone &zone)
{
	World *world = make_world(zone);
	const World *seen = world;
	const oz_handle plots = world->plots.handle();
	const std::function<int32_t &()> ways[] = {
		[&]() -> int32_t & { return world->gold; },
		[&]() -> int32_t & { return seen->hero->health; },
		[&]() -> int32_t & { return static_cast<Hero *>(world->hero)->health; },
		[&]() -> int32_t & { return (*world->capital).yield; },
		[&]() -> int32_t & { return world->capital.get()->yield; },
		[&]() -> int32_t & { return world->plots[50].yield; },
		[&]() -> int32_t & { return zone.get(world->hero)->health; },
		[&]() -> int32_t & { return zone.get(world->capital)->yield; },
		[&]() -> int32_t & { return zone.find<Plot>("capital")->yield; },
		[&]() -> int32_t & { return zone.find_or_make<Plot>("capital")->yield; },
		[&]() -> int32_t & { return zone.cast_array<Plot>(plots)[99].yield; },
		[&]() -> int32_t & { return world->hero->scars.span()[0]; },
		[&]() -> int32_t & { return *world->hero->scars.rbegin(); },
		[&]() -> int32_t & { return world->towns.get(1)->yield; },
		[&]() -> int32_t & { return world->towns.find(1)->second.yield; },
	};

	for (const auto &way : ways) {
		oz::transaction tx(world->lock);

		way() = 7;
		tx.abort();
		EXPECT(!way());
	}
}

void what_is_logged_is_locked_and_what_is_const_is_neither(const oz::zone &zone)
{
	World *world = make_world(zone);
	Hero *hero = world->hero;
	oz::transaction tx(world->lock);
	const oz::ptr<const Hero> constant = world->hero;

	EXPECT(!constant->scars[0] && !zone.find<const Hero>("hero")->health && world->capital && is_free(hero->mutex));
	elsewhere([&] { oz::lock_guard guard(hero->mutex); hero->health = 5; });
	EXPECT(!hero->scars[0] && !is_free(hero->mutex) && !is_free(world->mutex));
	{
		oz::lock_guard guard(hero->mutex);

		world->hero->health++;
	}
	tx.abort();
	EXPECT(hero->health == 5 && is_free(hero->mutex) && is_free(world->mutex));
}

void an_exempt_mutex_is_passed_over_and_a_death_is_passed_on(const oz::zone &zone)
{
	World *world = make_world(zone);
	Hero *hero = world->hero;

	elsewhere([&] { EXPECT(!oz_mutex_lock(zone, &world->mutex, 0) && !oz_mutex_exempt(zone, &world->mutex)); });
	EXPECT(!oz_mutex_lock(zone, &hero->mutex, 0) && !oz_mutex_abandon(zone, &hero->mutex));
	{
		oz::transaction tx(world->lock, 0);

		world->hero->health++;
		EXPECT(fails_with(EOWNERDEAD, [&] { oz::lock_guard guard(hero->mutex); }));
	}
	EXPECT(oz::lock_guard(hero->mutex, [] {}).holder_died());
}

// One takes the mutex first. The other takes it second, and has not asked for it.
void the_order_of_locks_in_one_object_is_no_deadlock(const oz::zone &zone)
{
	World *world = make_world(zone);
	auto pay = [&] {
		oz::transaction tx(world->lock);

		world->gold++;
		tx.commit();
	};
	std::future<void> careful = std::async(std::launch::async, [&] {
		for (int i = 0; i < 300; i++) {
			oz::lock_guard guard(world->mutex);

			sched_yield();
			pay();
		}
	});

	for (int i = 0; i < 300; i++)
		pay();
	careful.get();
	EXPECT(world->gold == 600);
}

void shared__a_wait_for_the_threads_own_transaction_is_refused(const oz::zone &zone)
{
	World *world = make_world(zone);
	const oz::zone other = oz::zone::adopt(oz_open_fd(oz_share(zone, 0), 0));
	oz::transaction tx(world->lock);

	EXPECT(fails_with(EDEADLK, [&] { oz::lock_guard guard(other.find<World>("world")->mutex); }));
}

void a_worker_joins_or_is_refused(const oz::zone &zone)
{
	World *world = make_world(zone);
	oz::transaction turn(world->lock);

	EXPECT(elsewhere([&] { return fails_with(EBUSY, [&] { world->towns[2]; }); }));
	elsewhere([&] {
		oz::join_guard joined(turn);

		world->towns[2].yield = world->hero->scars[0] = 5;
	});
	EXPECT(world->towns.size() == 2 && world->hero->scars[0] == 5);
	turn.abort();
	EXPECT(world->towns.size() == 1 && !world->hero->scars[0] && is_free(world->hero->mutex));
}

void a_full_zone_commits_a_removal(const oz::zone &zone)
{
	World *world = make_world(zone);

	world->hero->scars.resize(100000);
	for (size_t size = 1 << 20; size; size /= 4) {
		while (oz_alloc(zone, size, 0))
			;
	}
	oz::transaction tx(world->lock);

	world->hero->scars.erase(world->hero->scars.begin());
	EXPECT(world->towns.erase(1) && zone.destroy(world->hero) && tx.commit() && oz_alloc(zone, 100000, 0));
}

} // namespace

int main()
{
	return run_tests("reach", {
		TEST(each_way_to_a_value_logs_it), TEST(what_is_logged_is_locked_and_what_is_const_is_neither),
		TEST(an_exempt_mutex_is_passed_over_and_a_death_is_passed_on), TEST(the_order_of_locks_in_one_object_is_no_deadlock),
		TEST(shared__a_wait_for_the_threads_own_transaction_is_refused), TEST(a_worker_joins_or_is_refused),
		TEST(a_full_zone_commits_a_removal),
	});
}
