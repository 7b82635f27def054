// SPDX-License-Identifier: GPL-2.0
// Saving and loading, beside writing and reading the same bytes plainly. The file is in memory.
#include <fcntl.h>
#include <sys/stat.h>

#include <objzone.hpp>

#include "workload.h"

namespace
{

constexpr const char *PATH = "/dev/shm/bench.ozs";

double write_plainly(const std::vector<char> &bytes)
{
	unlink(PATH);
	return time_ns([&] {
		int fd = open(PATH, O_WRONLY | O_CREAT, 0600);

		must(write(fd, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()) &&
		     !fsync(fd) && !close(fd), "write");
	});
}

// Into new memory, as a load is.
double read_plainly(size_t size)
{
	void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	double time = time_ns([&] {
		int fd = open(PATH, O_RDONLY);

		must(read(fd, memory, size) == static_cast<ssize_t>(size) && !close(fd), "read");
	});

	munmap(memory, size);
	return time;
}

void race_saves(uint32_t objects)
{
	oz_zone *zone = oz_open(NULL, 512 << 20, OZ_PRIVATE);
	std::string count = std::to_string(objects);
	struct stat file;

	must(zone, "oz_open");
	for (uint32_t size : ChurnPlan(script_size, objects, 0).first_sizes)
		must(oz_alloc(zone, size, 0), "oz_alloc");
	must(!oz_save(zone, PATH) && !stat(PATH, &file), "oz_save");
	std::vector<char> bytes(file.st_size, 1);

	race(("save-" + count).c_str(), {
		{ "write", [&] { return write_plainly(bytes) / objects; } },
		{ "objzone", [&] {
			unlink(PATH);
			return time_ns([&] { must(!oz_save(zone, PATH), "oz_save"); }) / objects;
		} },
	});
	race(("load-" + count).c_str(), {
		{ "read", [&] { return read_plainly(bytes.size()) / objects; } },
		{ "objzone", [&] {
			oz_close(zone);
			return time_ns([&] {
				zone = oz_load(PATH, NULL, OZ_PRIVATE);
				must(zone, "oz_load");
			}) / objects;
		} },
	});
	oz_close(zone);
	unlink(PATH);
}

struct Old {
	char name[24];
	int16_t health;
	oz::ptr<Old> leader;
	oz::vector<int32_t> bag;
};
OZ_DESCRIBE(Old, "unit", name, health, leader, bag)

struct New {
	oz_i64 health;
	oz::vector<int64_t> bag;
	char name[32];
	oz::ptr<New> leader;
	oz_vec3 place;
};
OZ_DESCRIBE(New, "unit", health, bag, name, leader, place)

// Every object changes and moves, and has a handle to follow. One in four has a list of @length.
void race_migrations(uint32_t objects, size_t length)
{
	oz::zone zone(nullptr, 256 << 20, OZ_PRIVATE), schema(nullptr, 0, OZ_PRIVATE);
	oz_load_options options{};
	std::vector<Old *> units;

	for (uint32_t i = 0; i < objects; i++) {
		units.push_back(zone.make<Old>());
		std::strcpy(units[i]->name, "one of the guards");
		units[i]->leader = units[generator()() % units.size()];
		units[i]->bag.resize(i % 4 ? 0 : length);
	}
	must(!oz_save(zone, PATH) && schema.type<New>(), "oz_save");
	options.schema = schema;

	auto load = [objects](const oz_load_options &with) {
		oz::zone loaded;

		return time_ns([&] { loaded = oz::zone::load(PATH, nullptr, OZ_PRIVATE, with); }) / objects;
	};
	race(((length ? "lists-" : "migrate-") + std::to_string(objects)).c_str(),
	     { { "load", [&] { return load({}); } }, { "migration", [&] { return load(options); } } });
	unlink(PATH);
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, {
		{ "save", [] { race_saves(65536); } },
		{ "large-save", [] { race_saves(655360); } },
		{ "migrate", [] { race_migrations(65536, 0), race_migrations(655360, 0), race_migrations(65536, 8); } },
	});
}
