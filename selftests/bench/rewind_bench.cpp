// SPDX-License-Identifier: GPL-2.0
// Snapshots, restores and checksums of 40,000 objects, of which 1% change in a frame; beside memcpy() of the used bytes.
#include <objzone.hpp>

#include "workload.h"

namespace
{

constexpr uint32_t OBJECTS = 40000, RING = 8, FRAMES = 4 * RING;

struct Unit {
	oz_vec3 place, speed;
	int32_t health, ammunition;
	oz::ref<Unit> target;
	char name[24];
	float pose[16];
};
OZ_DESCRIBE(Unit, "unit", place, speed, health, ammunition, target, name, pose)

struct World { oz::vector<oz::ptr<Unit>> units; };
OZ_DESCRIBE(World, "world", units)

class Game {
public:
	Game(uint64_t size, unsigned int flags) : zone(nullptr, size, flags), world_(zone.find_or_make<World>("world"))
	{
		world_->units.reserve(OBJECTS);
		while (world_->units.size() < OBJECTS)
			world_->units.push_back(zone.make<Unit>());
		for (uint32_t i = 0; i < OBJECTS; i++)
			replace(i);
		for (uint32_t i = 0; i < 100; i++)
			zone.publish(("place " + std::to_string(i)).c_str(), zone.make<Unit>());
	}

	// One in ten of the changes is a new object.
	void play_frame()
	{
		for (uint32_t i = 0; i < OBJECTS / 100; i++)
			i % 10 ? (void)any_unit()->health++ : replace(generator()() % OBJECTS);
	}

	size_t used_bytes() const
	{
		struct oz_stat stat;

		must(!oz_stat(zone, &stat), "oz_stat");
		return stat.used_bytes;
	}

	oz::zone zone;

private:
	World *world_;

	Unit *any_unit() { return world_->units[generator()() % OBJECTS]; }

	void replace(uint32_t index)
	{
		zone.destroy(world_->units[index]);
		world_->units[index] = zone.make<Unit>();
		world_->units[index]->target = any_unit();
		std::strcpy(world_->units[index]->name, "one of the guards");
	}
};

// The mean time in microseconds of @before and @after each frame, which are given the frame's place in a ring.
template <class Before, class After> Contender around_frames(const char *name, Game &game, Before before, After after)
{
	return { name, [=, &game] {
		double time = 0;

		for (uint32_t frame = 0; frame < FRAMES; frame++) {
			time += time_ns([&] { before(frame % RING); });
			game.play_frame();
			time += time_ns([&] { after(frame % RING); });
		}
		return time / FRAMES / 1000;
	} };
}

void race_rewinds(const std::string &kind, uint64_t size, unsigned int flags)
{
	Game game(size, flags);
	const size_t used = game.used_bytes();
	std::vector<std::vector<char>> plain(RING, std::vector<char>(used));
	const char *base = static_cast<char *>(oz_ptr(game.zone, 1));
	// Bytes that are copied back behind the library's back would damage the zone.
	std::vector<char> twin(base, base + used);
	oz::zone ring[RING];

	auto copy_out = [&](uint32_t at) { std::memcpy(plain[at].data(), twin.data(), used); };
	auto copy_back = [&](uint32_t at) { std::memcpy(twin.data(), plain[at].data(), used); };
	auto snapshot = [&](uint32_t at) { game.zone.snapshot_into(ring[at]); };
	auto nothing = [](uint32_t) {};

	race(("rewind-" + kind).c_str(), {
		around_frames("2 memcpy", game, copy_out, copy_back),
		around_frames("objzone", game, snapshot, [&](uint32_t at) { game.zone.restore(ring[at]); }),
		around_frames("objzone replay", game, snapshot, [&](uint32_t at) { game.zone.restore(ring[at], OZ_REPLAY); }),
	}, "us");
	race(("sum-" + kind).c_str(), {
		around_frames("memcpy", game, copy_out, nothing),
		around_frames("objzone", game, nothing, [&](uint32_t) { game.zone.checksum(); }),
	}, "us");
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, {
		{ "rewind", [] { race_rewinds("shared", 16 << 20, OZ_PRIVATE), race_rewinds("local", 16 << 20, OZ_LOCAL); } },
		{ "rewind-sparse", [] { race_rewinds("1GiB", 1 << 30, OZ_PRIVATE); } },
	});
}
