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

void the_address_of_the_first_element_stands_for_all(const oz::zone &zone)
{
	World *world = make_world(zone);
	oz::vector<int32_t> &scars = world->hero->scars;

	scars.assign(100, 1);
	oz::transaction tx(world->lock);

	std::memset(&scars[0], 0, 100 * sizeof(int32_t));
	tx.abort();
	EXPECT(std::count(scars.begin(), scars.end(), 1) == 100);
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

// Begin @work in another thread's transaction, and return once that waits for a mutex, which changes its word.
template <class Work> auto once_it_waits(const oz::zone &zone, const oz_mutex &awaited, Work work)
{
	World *own = zone.make<World>();
	auto look = [&] { return __atomic_load_n(reinterpret_cast<const uint32_t *>(&awaited), __ATOMIC_SEQ_CST); };
	const uint32_t word = look();
	auto result = std::async(std::launch::async, [=] {
		oz::transaction tx(own->lock);
		auto its = work();

		tx.commit();
		return its;
	});

	while (look() == word && result.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready)
		;
	return result;
}

void what_is_freed_during_a_wait_is_not_found(const oz::zone &zone)
{
	World *world = make_world(zone);

	for (int way = 0; way < 4; way++) {
		Hero *hero = zone.find_or_make<Hero>("hero");
		const oz::ref<Hero> reference = hero;
		const oz::ptr<Hero> pointer = hero;
		oz::transaction tx(world->lock);

		zone.destroy(hero);
		auto is_right = once_it_waits(zone, hero->mutex, [&] {
			if (way < 2)
				return !(way ? reference.get() : zone.find<Hero>("hero"));
			return fails_with(ESTALE, [&] { way == 2 ? (void)pointer->health : (void)oz::lock_guard(hero->mutex); });
		});
		tx.commit();
		Hero *next = zone.make<Hero>();

		EXPECT(is_right.get() && is_free(next->mutex));
	}
}

void a_container_is_searched_only_under_its_lock(const oz::zone &zone)
{
	Hero *hero = make_world(zone)->hero;
	oz::lock_guard guard(hero->mutex);
	auto set = once_it_waits(zone, hero->mutex, [&] { return hero->scars[500] = 7; });

	hero->scars.resize(1000);
	guard.unlock();
	EXPECT(set.get() == 7 && hero->scars[500] == 7);
}

void a_change_by_the_library_takes_the_lock_unless_the_program_has_one(const oz::zone &zone)
{
	World *world = make_world(zone), *other = zone.make<World>();
	Hero *hero = world->hero;
	const int32_t one = 1;
	oz_tx *tx = oz_tx_begin(zone, &other->lock, -1);

	EXPECT(oz_map_put(zone, other->towns.raw(), &one, 4, &one, 4) && is_free(other->mutex));
	EXPECT(oz_list_append(zone, hero->scars.raw(), &one, 4) && !is_free(hero->mutex));
	auto pushed = once_it_waits(zone, hero->mutex, [&] { return hero->scars.push_back(2); });

	oz_tx_abort(tx);
	EXPECT(pushed.get() && hero->scars == oz::vector<int32_t>({ 0, 2 }));
}

void names_wait_for_the_end(const oz::zone &zone)
{
	World *world = make_world(zone);
	Hero *hero = world->hero;
	oz::transaction tx(world->lock);

	EXPECT(!oz_name_remove(zone, "hero") && !zone.find<Hero>("hero"));
	EXPECT(elsewhere([&] { return zone.find_or_make<Hero>("hero"); }) == hero);
	auto found = once_it_waits(zone, zone.find_or_make<Hero>("heir")->mutex, [&] { return ++zone.find_or_make<Hero>("heir")->health; });

	tx.abort();
	EXPECT(found.get() == 1 && zone.find<Hero>("heir")->health == 1 && zone.find<Hero>("hero") == hero);
}

void a_removed_name_follows_a_move_or_is_published_again(const oz::zone &zone)
{
	World *world = make_world(zone);
	oz_handle object = oz_name_find_or_create(zone, "kept", 0, 8, nullptr, nullptr);
	oz::transaction tx(world->lock);

	EXPECT(!oz_name_publish(zone, "gone", object) && !oz_name_remove(zone, "gone") && !oz_name_remove(zone, "kept"));
	object = oz_realloc(zone, object, 1000, 0);
	EXPECT(!oz_name_find(zone, "gone") && !oz_name_publish(zone, "kept", object) && tx.commit());
	EXPECT(!oz_name_find(zone, "gone") && oz_name_find(zone, "kept") == object);
}

void another_transaction_is_refused_what_has_no_lock(const oz::zone &zone)
{
	World *world = make_world(zone), *other = zone.make<World>();
	Plot *capital = world->capital;
	oz::transaction tx(world->lock);

	zone.destroy(capital);
	EXPECT(elsewhere([&] {
		oz::transaction its(other->lock);

		return fails_with(EBUSY, [&] { zone.destroy(capital); });
	}));
}

void an_object_with_no_type_may_have_many_locks(const oz::zone &zone)
{
	struct Till { oz_txlock lock; int32_t gold; };
	Till *tills = static_cast<Till *>(oz_ptr(zone, oz_alloc(zone, 2 * sizeof(Till), 0)));
	oz::transaction tx(tills[0].lock);

	elsewhere([&] {
		oz::transaction its(tills[1].lock);

		its.touch(tills[1].gold) = 5;
		its.commit();
	});
	tx.abort();
	EXPECT(tills[1].gold == 5);
}

void a_rollback_undoes_a_repair_and_so_keeps_the_news(const oz::zone &zone)
{
	World *world = make_world(zone);
	Hero *hero = &*world->hero;

	EXPECT(!oz_mutex_lock(zone, &hero->mutex, 0) && !oz_mutex_abandon(zone, &hero->mutex));
	for (int round = 0; round < 3; round++) {
		oz::transaction tx(world->lock);

		EXPECT(oz::lock_guard(round ? world->hero->mutex : hero->mutex, [&] { world->hero->health = 1; }).holder_died());
		EXPECT(round < 2 || tx.commit());
	}
	EXPECT(is_free(hero->mutex) && hero->health == 1);
}

void an_inner_transaction_has_its_own_timeout(const oz::zone &zone)
{
	World *world = make_world(zone), *other = zone.make<World>();
	oz::lock_guard guard(other->mutex);

	EXPECT(elsewhere([&] {
		oz::transaction outer(world->lock);

		return fails_with(ETIMEDOUT, [&] { oz::transaction inner(other->lock, 0); });
	}));
}

void what_a_worker_has_locked_stays_the_transactions(const oz::zone &zone)
{
	World *world = make_world(zone), *other = zone.make<World>();
	const oz::ptr<Hero> hero = world->hero;
	oz_mutex &mutex = hero->mutex;
	oz::transaction turn(world->lock);

	elsewhere([&] {
		{
			oz::lock_guard guard(mutex);
			oz::join_guard joined(turn);

			hero->health = 5;
		}
		EXPECT(!oz_tx_current(zone) && !is_free(mutex) && fails_with(EPERM, [&] { turn.commit(); }));
		oz::transaction own(other->lock, 0);

		EXPECT(fails_with(ETIMEDOUT, [&] { hero->health++; }));
	});
	elsewhere([&] { EXPECT(!oz_tx_join(turn) && oz_tx_begin(zone, &other->lock, 0)); });
	EXPECT(fails_with(ECANCELED, [&] { turn.commit(); }) && !oz_tx_current(zone) && !hero->health && is_free(mutex));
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
		TEST(each_way_to_a_value_logs_it), TEST(the_address_of_the_first_element_stands_for_all),
		TEST(what_is_logged_is_locked_and_what_is_const_is_neither),
		TEST(an_exempt_mutex_is_passed_over_and_a_death_is_passed_on), TEST(the_order_of_locks_in_one_object_is_no_deadlock),
		TEST(shared__a_wait_for_the_threads_own_transaction_is_refused), TEST(a_worker_joins_or_is_refused),
		TEST(what_is_freed_during_a_wait_is_not_found), TEST(a_container_is_searched_only_under_its_lock),
		TEST(a_change_by_the_library_takes_the_lock_unless_the_program_has_one), TEST(names_wait_for_the_end),
		TEST(a_removed_name_follows_a_move_or_is_published_again), TEST(another_transaction_is_refused_what_has_no_lock),
		TEST(an_object_with_no_type_may_have_many_locks), TEST(a_rollback_undoes_a_repair_and_so_keeps_the_news),
		TEST(an_inner_transaction_has_its_own_timeout), TEST(what_a_worker_has_locked_stays_the_transactions),
		TEST(a_full_zone_commits_a_removal),
	});
}
