// SPDX-License-Identifier: GPL-2.0
// Allocation beside other heaps. A time is for one allocation and one free.
#include <atomic>
#include <fcntl.h>
#include <numeric>
#include <thread>

#include "workload.h"

namespace
{

constexpr uint32_t STEPS = 100000;
constexpr uint32_t HOLES = 50000;

// The churn's frees in one call, then its allocations in another. Steps that
// name a slot twice end a batch early.
Contender batched_churn(const ChurnPlan &plan)
{
	auto state = std::make_shared<Churn<IoctlHeap>>(plan);

	return { "ioctl-batched", [state, &plan] {
		std::vector<objzone_alloc> allocs(OBJZONE_SAFE_BATCH);
		std::vector<objzone_free> frees(OBJZONE_SAFE_BATCH);
		Token *objects = state->objects.data();

		return time_ns([&] {
			for (const Step *step = plan.steps.data(), *end = step + STEPS; step < end;) {
				uint32_t count = 0;

				for (; count < OBJZONE_SAFE_BATCH && step + count < end &&
				       objects[step[count].slot]; count++) {
					frees[count].handle = std::exchange(objects[step[count].slot], 0);
					allocs[count].size = step[count].size;
				}
				state->heap.batch(OBJZONE_IOC_FREE_BATCH, frees.data(), count);
				state->heap.batch(OBJZONE_IOC_ALLOC_BATCH, allocs.data(), count);
				for (uint32_t i = 0; i < count; i++, step++)
					objects[step->slot] = allocs[i].handle;
			}
		}) / STEPS;
	} };
}

void race_churn(const char *name, Sizes size, uint32_t holes)
{
	ChurnPlan plan(size, LIVE, STEPS, holes);
	auto contenders = on_every_heap<Churn>(plan);

	if (with_ioctls())
		contenders.push_back(batched_churn(plan));
	race(name, contenders);
}

struct LevelPlan {
	std::vector<uint32_t> sizes = std::vector<uint32_t>(STEPS), order = sizes;

	LevelPlan()
	{
		std::generate(sizes.begin(), sizes.end(), script_size);
		std::iota(order.begin(), order.end(), 0);
		std::shuffle(order.begin(), order.end(), generator());
	}
};

template <class Heap> struct Level {
	Heap heap;
	const LevelPlan &plan;
	std::vector<Token> objects = std::vector<Token>(STEPS);

	explicit Level(const LevelPlan &level_plan) : plan(level_plan) {}

	double round()
	{
		return time_ns([&] {
			for (uint32_t i = 0; i < STEPS; i++)
				objects[i] = heap.alloc(plan.sizes[i]);
			for (uint32_t i : plan.order)
				heap.free(objects[i]);
		}) / STEPS;
	}
};

Contender batched_level(const LevelPlan &plan)
{
	constexpr uint32_t BATCH = 250;
	auto state = std::make_shared<Level<IoctlHeap>>(plan);

	return { "ioctl-batched", [state, &plan] {
		std::vector<objzone_alloc> allocs(BATCH);
		std::vector<objzone_free> frees(BATCH);

		return time_ns([&] {
			for (uint32_t first = 0; first < STEPS; first += BATCH) {
				for (uint32_t i = 0; i < BATCH; i++)
					allocs[i].size = plan.sizes[first + i];
				state->heap.batch(OBJZONE_IOC_ALLOC_BATCH, allocs.data(), BATCH);
				for (uint32_t i = 0; i < BATCH; i++)
					state->objects[first + i] = allocs[i].handle;
			}
			for (uint32_t first = 0; first < STEPS; first += BATCH) {
				for (uint32_t i = 0; i < BATCH; i++)
					frees[i].handle = state->objects[plan.order[first + i]];
				state->heap.batch(OBJZONE_IOC_FREE_BATCH, frees.data(), BATCH);
			}
		}) / STEPS;
	} };
}

// One call for all the allocations, and one for all the frees.
Contender level_in_two_calls(const LevelPlan &plan)
{
	auto heap = std::make_shared<ZoneHeap<0>>();
	std::vector<size_t> sizes(plan.sizes.begin(), plan.sizes.end());
	std::vector<oz_handle> objects(STEPS), shuffled(STEPS);

	return { "objzone-many", [=, &plan]() mutable {
		return time_ns([&] {
			must(!oz_alloc_many(heap->zone, sizes.data(), STEPS, OZ_UNINIT, objects.data()), "oz_alloc_many");
			for (uint32_t i = 0; i < STEPS; i++)
				shuffled[i] = objects[plan.order[i]];
			must(!oz_free_many(heap->zone, shuffled.data(), STEPS), "oz_free_many");
		}) / STEPS;
	} };
}

void race_level()
{
	LevelPlan plan;
	auto contenders = on_every_heap<Level>(plan);

	contenders.push_back(level_in_two_calls(plan));
	if (with_ioctls())
		contenders.push_back(batched_level(plan));
	race("level", contenders);
}

// Two workers that last for all rounds, so that their pages stay mapped. They
// are processes, or threads where the heap is private.
class Crew {
	struct Board {
		std::atomic<uint32_t> arrived;
		double start[2], end[2];
	} *board = map_shared<Board>();
	int orders[2], reports[2];

	static void pass(int fd) { must(write(fd, "", 1) == 1, "write"); }

	static bool receive(int fd)
	{
		char byte;

		return read(fd, &byte, 1) == 1;
	}

public:
	// Each worker calls prepare(its number) once, and what that returns every round.
	template <class Prepare> Crew(bool processes, Prepare prepare)
	{
		must(!pipe(orders) && !pipe(reports), "pipe");
		for (int worker = 0; worker < 2; worker++) {
			auto work = [this, worker, prepare] {
				auto round = prepare(worker);

				pass(reports[1]);
				for (uint32_t due = 2; receive(orders[0]); due += 2) {
					grow_emulated_tlb();
					board->arrived++;
					spin_until([&] { return board->arrived >= due; });
					board->start[worker] = now_ns();
					round();
					board->end[worker] = now_ns();
					pass(reports[1]);
				}
			};

			if (processes)
				start_child([&] { close(orders[1]); work(); });
			else
				std::thread(work).detach();
			must(receive(reports[0]), "a worker");
		}
	}

	double round_ns()
	{
		pass(orders[1]);
		pass(orders[1]);
		must(receive(reports[0]), "a worker");
		must(receive(reports[0]), "a worker");
		return std::max(board->end[0], board->end[1]) -
		       std::min(board->start[0], board->start[1]);
	}
};

template <class Heap> struct Contend {
	Heap heap;
	Crew crew;

	explicit Contend(const ChurnPlan &plan)
		: crew(true, [this, &plan](int) {
			  return [this, &plan, objects = allocate_all(heap, plan.first_sizes)]() mutable {
				  churn(heap, plan, objects.data());
			  };
		  })
	{
	}

	double round() { return crew.round_ns() / (2 * STEPS); }
};

void race_contend()
{
	ChurnPlan plan(script_size, LIVE, STEPS);
	auto contenders = on_every_heap<Contend>(plan);
	auto alone = std::make_shared<Churn<ZoneHeap<0>>>(plan);

	contenders.push_back({ "objzone-alone", [alone] { return alone->round(); } });
	race("contend", contenders);
}

// From one worker to the other, in parcels so that the queue costs little.
struct Queue {
	static constexpr uint32_t PARCEL = 50, PARCELS = 16;
	alignas(64) std::atomic<uint32_t> sent;
	alignas(64) std::atomic<uint32_t> received;
	alignas(64) uint64_t parcels[PARCELS][PARCEL];

	template <class Heap> void produce(Heap &heap, const uint32_t *size)
	{
		for (uint32_t left = STEPS / PARCEL; left; left--) {
			spin_until([&] { return sent - received < PARCELS; });
			for (auto &token : parcels[sent % PARCELS])
				token = heap.alloc(*size++);
			sent++;
		}
	}

	template <class Free> void consume(Free &&free)
	{
		for (uint32_t left = STEPS / PARCEL; left; left--) {
			spin_until([&] { return sent != received; });
			for (auto token : parcels[received % PARCELS])
				free(static_cast<Token>(token));
			received++;
		}
	}
};

template <class Heap> struct HandOff {
	Heap heap;
	Queue *queue = map_shared<Queue>();
	Crew crew;

	explicit HandOff(const LevelPlan &plan)
		: crew(Heap::shared, [this, &plan](int worker) {
			  return [this, &plan, worker] {
				  if (worker)
					  queue->consume([this](Token object) { heap.free(object); });
				  else
					  queue->produce(heap, plan.sizes.data());
			  };
		  })
	{
	}

	double round() { return crew.round_ns() / STEPS; }
};

constexpr int ZONE_FD = 100, QUEUE_FD = 101;

// The 64-bit end of a hand-off: one round for each byte of input.
int consume_for_twin()
{
	oz_zone *zone = oz_open_fd(ZONE_FD, 0);
	auto *queue = map_shared<Queue>(QUEUE_FD);

	must(zone, "oz_open_fd");
	while (getchar() != EOF)
		queue->consume([zone](Token object) { must(!oz_free(zone, object), "oz_free"); });
	return 0;
}

Contender hand_off_to_twin(const LevelPlan &plan)
{
	auto heap = std::make_shared<ZoneHeap<0>>();

	must(dup2(oz_share(heap->zone, 0), ZONE_FD) >= 0 &&
	     dup2(memfd_create("queue", 0), QUEUE_FD) >= 0 && !ftruncate(QUEUE_FD, sizeof(Queue)),
	     "sharing with the 64-bit build");
	auto *queue = map_shared<Queue>(QUEUE_FD);
	int orders[2];

	must(!pipe2(orders, O_CLOEXEC), "pipe");
	start_child([&] {
		dup2(orders[0], STDIN_FILENO);
		execl(wide_twin().c_str(), "alloc_bench", "--consume", nullptr);
		err(1, "exec");
	});
	return { "objzone-32to64", [heap, queue, &plan, fd = orders[1]] {
		must(write(fd, "", 1) == 1, "write");
		return time_ns([&] {
			queue->produce(*heap, plan.sizes.data());
			spin_until([&] { return queue->sent == queue->received; });
		}) / STEPS;
	} };
}

void race_hand_off()
{
	LevelPlan plan;
	auto contenders = on_every_heap<HandOff>(plan);

	if (WIDTH == 32)
		contenders.push_back(hand_off_to_twin(plan));
	race("hand-off", contenders);
}

} // namespace

int main(int argc, char **argv)
{
	if (argc == 2 && !std::strcmp(argv[1], "--consume"))
		return consume_for_twin();

	return run_benchmarks(argc, argv, {
		{ "churn", [] { race_churn("churn", script_size, 0); } },
		{ "level", race_level },
		{ "holes", [] { race_churn("holes", uniform_size<256, 2048>, HOLES); } },
		{ "big", [] { race_churn("big", uniform_size<4096, 12288>, HOLES); } },
		{ "contend", race_contend },
		{ "hand-off", race_hand_off },
	});
}
