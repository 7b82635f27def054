// SPDX-License-Identifier: GPL-2.0
// A transaction beside a plain mutex, and a snapshot beside a plain copy.
#include <objzone/save.h>
#include <objzone/sync.h>
#include <objzone/tx.h>

#include "workload.h"

namespace
{

struct Bank {
	oz_mutex mutex;
	oz_txlock lock;
};

void race_transactions()
{
	oz_zone *zone = oz_open(NULL, 0, OZ_PRIVATE);
	auto make = [zone](size_t size) { return oz_ptr(zone, oz_alloc(zone, size, OZ_ZERO)); };

	must(zone, "oz_open");
	auto *bank = static_cast<Bank *>(make(sizeof(Bank)));
	auto *from = static_cast<int32_t *>(make(64)) + 3, *to = static_cast<int32_t *>(make(64)) + 3;

	race("transaction", {
		repeating("oz_mutex", [=](uint32_t) { return !oz_mutex_lock(zone, &bank->mutex, -1) && !oz_mutex_unlock(zone, &bank->mutex); }),
		repeating("objzone", [=](uint32_t) {
			oz_tx *tx = oz_tx_begin(zone, &bank->lock, -1);

			if (!tx || oz_tx_touch(tx, from, sizeof(*from)) || oz_tx_touch(tx, to, sizeof(*to)))
				return false;
			--*from;
			++*to;
			return !oz_tx_commit(tx);
		}),
	});
	oz_close(zone);
}

void race_snapshots(const char *workload, uint32_t zone_size)
{
	constexpr uint32_t OBJECTS = 65536;
	oz_zone *zone = oz_open(NULL, zone_size, OZ_PRIVATE);
	struct oz_stat stat;

	must(zone, "oz_open");
	for (uint32_t size : ChurnPlan(script_size, OBJECTS, 0).first_sizes)
		must(oz_alloc(zone, size, OZ_ZERO), "oz_alloc");
	must(!oz_stat(zone, &stat), "oz_stat");

	race(workload, {
		{ "memcpy", [&] {
			void *fresh = mmap(nullptr, stat.used_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			double time = time_ns([&] { std::memcpy(fresh, oz_ptr(zone, 1), stat.used_bytes); });

			munmap(fresh, stat.used_bytes);
			return time / OBJECTS;
		} },
		{ "objzone", [&] {
			oz_zone *copy = nullptr;
			double time = time_ns([&] { must((copy = oz_snapshot(zone)), "oz_snapshot"); });

			oz_close(copy);
			return time / OBJECTS;
		} },
	});
	oz_close(zone);
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, {
		{ "transaction", race_transactions },
		{ "snapshot", [] { race_snapshots("snapshot", 32 << 20), race_snapshots("snapshot-1G", 1 << 30); } },
	});
}
