// SPDX-License-Identifier: GPL-2.0
// As kinds.c, in C++. With 1.1, it made saves/v2-kinds-cxx.ozs.
#include <cstring>

#include <objzone.hpp>

enum class Job : uint8_t { Warrior, Thief, Count };
enum Weather { Sun, Rain };

struct Item { uint8_t weight; int32_t price; oz::string name; };
OZ_DESCRIBE(Item, "item", weight, price, name)

struct Sword : Item { int32_t damage; };
OZ_DESCRIBE_DERIVED(Sword, Item, "sword", damage)

struct Order { int32_t kind; union { int32_t plot; oz_handle city; }; };
OZ_DESCRIBE(Order, "order", kind, plot)

struct World {
	int8_t i8 = -8;
	uint8_t u8 = 8;
	int16_t i16 = -16;
	uint16_t u16 = 16;
	int32_t i32 = -32;
	uint32_t u32 = 32;
	oz_i64 i64 = -64;
	oz_u64 u64 = 64;
	float f32 = 0.5F;
	oz_double f64 = 0.25;
	bool yes = true;
	oz_vec3 at = { 1, 2, 3 };
	char name[8] = "Visby";
	char fog[2][4] = { { 1, 0, 2, 3 }, { 0, 4, 5, 6 } };
	Job job = Job::Thief;
	Weather weather[2] = { Rain, Sun };
	oz::ptr<Item> best;
	oz::ptr<int32_t> price;
	oz::ref<Sword> worst;
	oz_mutex mutex;
	oz_cond cond;
	oz_event event;
	oz_txlock lock;
	oz_txlock spares[2];
	oz::string motto = "Iron";
	oz::vector<Job> jobs;
	oz::vector<Item> bag;
	oz::vector<oz::ptr<Item>> wishes;
	oz::map<oz::string, int64_t> dues;
	oz::map<Job, Item> tools;
	Order order;
};
OZ_DESCRIBE(World, "world", i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, yes, at, name, fog, job, weather,
	    best, price, worst, mutex, cond, event, lock, spares, motto, jobs, bag, wishes, dues, tools, order)

static void write_save(const char *path)
{
	oz::zone zone(nullptr, 1 << 20, OZ_PRIVATE);
	World *world = zone.find_or_make<World>("world");
	Sword *sword = zone.make<Sword>();

	sword->price = 99;
	sword->damage = 12;
	world->best = sword;
	world->worst = sword;
	world->price = &sword->price;
	world->jobs.push_back(Job::Thief);
	world->bag.emplace_back(1, 10, "nail");
	world->wishes.emplace_back(&world->bag[0]);
	world->dues["smith"] = 1LL << 40;
	world->tools[Job::Thief].name = "pick";
	world->order.plot = 77;
	zone.save(path);
}

#define CHECK(condition) (failures += (condition) ? 0 : std::fprintf(stderr, "%s\n", #condition))

static int read_save(const char *path)
{
	oz::zone zone = oz::zone::load(path, nullptr, OZ_PRIVATE);
	World *world = zone.find<World>("world");
	oz::lock_guard guard(world->mutex, 0);
	oz::transaction tx(world->lock, 0);
	int failures = 0;

	CHECK(oz_schema_checksum(zone) == 0x6e51e9b6);
	CHECK(guard.owns_lock());
	CHECK(world->i8 == -8 && world->u8 == 8 && world->i16 == -16 && world->u16 == 16);
	CHECK(world->i32 == -32 && world->u32 == 32 && world->i64 == -64 && world->u64 == 64);
	CHECK(world->f32 == 0.5F && world->f64 == 0.25 && world->yes && world->at.z == 3);
	CHECK(!std::strcmp(world->name, "Visby") && world->fog[0][3] == 3 && world->fog[1][1] == 4);
	CHECK(world->job == Job::Thief && world->weather[0] == Rain && world->order.plot == 77);
	CHECK(world->best->price == 99 && *world->price == 99 && world->worst->damage == 12);
	CHECK(world->motto == "Iron" && world->jobs[0] == Job::Thief && world->bag[0].name == "nail");
	CHECK(world->wishes[0]->price == 10 && world->dues.at("smith") == 1LL << 40);
	CHECK(world->tools.at(Job::Thief).name == "pick");
	return failures;
}

int main(int argc, char **argv)
try {
	if (argc == 3 && !std::strcmp(argv[1], "write"))
		write_save(argv[2]);
	return argc != 3 || read_save(argv[2]);
} catch (const std::exception &error) {
	std::fprintf(stderr, "%s\n", error.what());
	return 1;
}
