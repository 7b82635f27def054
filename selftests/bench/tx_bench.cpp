// SPDX-License-Identifier: GPL-2.0
// A transaction beside a plain mutex, and a snapshot and its pause beside a plain copy.
#include <atomic>
#include <thread>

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
	auto make = [zone](size_t size) { return oz_ptr(zone, oz_alloc(zone, size, 0)); };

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
		must(oz_alloc(zone, size, 0), "oz_alloc");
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

// The longest that a thread which does nothing but lock and unlock has to wait, during one snapshot.
double longest_wait(oz_zone *zone, oz_mutex *mutex)
{
	std::atomic<bool> has_begun = false, is_over = false;
	double longest = 0;
	std::thread writer([&] {
		while (!is_over) {
			double wait = time_ns([&] { must(!oz_mutex_lock(zone, mutex, -1), "oz_mutex_lock"); });

			must(!oz_mutex_unlock(zone, mutex), "oz_mutex_unlock");
			longest = has_begun ? std::max(longest, wait) : 0;
			has_begun = true;
			// On two cores, a writer that never slept would make the keeper wait for one.
			usleep(10);
		}
	});

	while (!has_begun)
		usleep(100);
	oz_zone *copy = oz_snapshot(zone);

	is_over = true;
	writer.join();
	must(copy, "oz_snapshot");
	oz_close(copy);
	return longest;
}

// The peer copies between pages that have all been faulted in.
void race_pauses(const char *workload, const std::vector<uint32_t> &sizes)
{
	oz_zone *zone = oz_open(NULL, 0, OZ_PRIVATE);
	struct oz_stat stat;

	must(zone, "oz_open");
	auto *mutex = static_cast<oz_mutex *>(oz_ptr(zone, oz_alloc(zone, sizeof(oz_mutex), 0)));

	for (uint32_t size : sizes)
		std::memset(oz_ptr(zone, oz_alloc(zone, size, 0)), 1, size);
	must(!oz_stat(zone, &stat), "oz_stat");
	std::vector<char> other(stat.used_bytes, 1);

	race(workload, {
		{ "memcpy", [&] { return time_ns([&] { std::memcpy(other.data(), oz_ptr(zone, 1), other.size()); }) / 1000; } },
		{ "objzone", [&] { return longest_wait(zone, mutex) / 1000; } },
	}, "us");
	oz_close(zone);
}

void race_all_pauses()
{
	race_pauses("pause-small", ChurnPlan(script_size, 1 << 19, 0).first_sizes);
	race_pauses("pause-1K", std::vector<uint32_t>(1 << 16, 1000));
	race_pauses("pause-1M", std::vector<uint32_t>(64, 1 << 20));
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, {
		{ "transaction", race_transactions },
		{ "snapshot", [] { race_snapshots("snapshot", 32 << 20), race_snapshots("snapshot-1G", 1 << 30); } },
		{ "pause", race_all_pauses },
	});
}
