// SPDX-License-Identifier: GPL-2.0
// Snapshots, restores and checksums in C++.
#include <map>

#include "harness.hpp"

namespace
{

struct Unit {
	oz::string name;
	oz::vector<int32_t> bag;
	oz::ref<Unit> foe;
};
OZ_DESCRIBE(Unit, "unit", name, bag, foe)

void a_ring_rolls_back_and_pointers_stay_good(const oz::zone &zone)
{
	Unit *hero = zone.find_or_make<Unit>("hero", "Ulf");
	oz::zone ring[3];
	uint64_t sums[10];

	auto play = [&](int frame) {
		zone.snapshot_into(ring[frame % 3]);
		hero->bag.resize(20000 * frame, frame);
		hero->foe = zone.make<Unit>("foe " + std::to_string(frame));
		return zone.checksum();
	};

	for (int frame = 0; frame < 10; frame++)
		sums[frame] = frame < 5 ? play(frame) : 0;
	oz::ref<Unit> last = hero->foe;

	EXPECT(zone.restore(ring[3 % 3], OZ_REPLAY) && hero->foe->name == "foe 2" && hero->bag.size() == 40000 && !last);
	EXPECT(ring[1].find<const Unit>("hero")->foe->name == "foe 3");
	EXPECT(play(3) == sums[3] && play(4) == sums[4] && hero->foe == last);
	EXPECT(zone.checksum(hero) != zone.checksum(last.get()));
	EXPECT(error_of([&] { return zone.restore(oz::zone()); }) == EBADF);
}

struct Wallet { int32_t gold; };
OZ_DESCRIBE(Wallet, "wallet", gold)

void a_local_ref_is_not_taken_for_another_type(const oz::zone &zone)
{
	oz::zone copy = zone.snapshot();
	oz::ref<Unit> guess = zone.make<Unit>();

	zone.restore(copy, OZ_REPLAY);
	oz::ref<Wallet> wallet = zone.make_array<Wallet>(6).data();

	EXPECT(wallet.raw() == guess.raw() && wallet && !guess && fails_with(ESTALE, [&] { guess->bag.clear(); }));
}

void a_quickload_says_what_it_has_changed(const oz::zone &zone)
{
	Unit *hero = zone.find_or_make<Unit>("hero", "Ulf");
	std::map<oz_object_change, uint64_t> changes;
	std::string path = scratch_path();

	zone.save(path.c_str());
	hero->foe = zone.make<Unit>();
	oz_ref undone = hero->foe.raw();
	oz::zone was = zone.snapshot();

	EXPECT(zone.restore(oz::zone::open_save(path.c_str())) && !unlink(path.c_str()));
	zone.changes_since(was, [&](oz_ref object, oz_object_change change) { changes[change] = object; });
	EXPECT(changes.size() == 2 && changes[OZ_OBJECT_FREED] == undone);
	EXPECT(changes[OZ_OBJECT_CHANGED] == oz::ref<Unit>(hero).raw());
	EXPECT(fails_with(EDOM, [&] { zone.changes_since(was, [](oz_ref, int) { oz::detail::fail(EDOM, "stop"); }); }));
}

} // namespace

int main()
{
	return run_tests("cxx_rewind", {
		TEST(a_ring_rolls_back_and_pointers_stay_good), TEST(a_local_ref_is_not_taken_for_another_type),
		TEST(a_quickload_says_what_it_has_changed),
	});
}
