// SPDX-License-Identifier: GPL-2.0
// Allocation as a game does it: cold, with sleeps between frames, and with meshes and sounds.
// Each new object is written to once. This file also builds against older libraries; see BASE.
#include <atomic>
#include <numeric>
#include <thread>

#include <objzone/name.h>

#include "workload.h"

// The linker sends the library's requests to a keeper through here.
static std::atomic<uint64_t> requests;

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __real_oz_mailbox_call(oz_zone *zone, unsigned int command, void *arg, bool is_brief);

extern "C" int __wrap_oz_mailbox_call(oz_zone *zone, unsigned int command, void *arg, bool is_brief)
{
	requests++;
	return __real_oz_mailbox_call(zone, command, arg, is_brief);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace
{

// 17 to 400 KB. In the other mix, most are small, and a third are textures of a few sizes.
uint32_t large_size()
{
	if (!is_other_mix())
		return uniform_size<17000, 400000>();
	if (generator()() % 3 == 0)
		return 32768U << generator()() % 4;
	return static_cast<uint32_t>(17000 * std::pow(23.5, static_cast<double>(generator()()) / 0x1p32));
}

template <class Heap> Token make(Heap &heap, uint32_t size)
{
	Token object = heap.alloc(size);

	*static_cast<volatile char *>(heap.address(object)) = 1;
	return object;
}

template <class Heap> struct Tag {
	using Type = Heap;
};

// A contender for the peer and for objzone. Given a heap's tag, @start returns one of its rounds.
template <class Start> std::vector<Contender> beside_peer(Start start)
{
	return { { PeerHeap::name, start(Tag<PeerHeap>()) }, { ZoneHeap<0>::name, start(Tag<ZoneHeap<0>>()) } };
}

// The sizes are new in each round, and the same for every heap.
template <class Heap> struct FreshChurn {
	static constexpr uint32_t STEPS = 20000;
	Heap heap;
	Sizes size;
	std::mt19937 random = generator();
	std::vector<Token> objects;

	FreshChurn(Sizes sizes, uint32_t live) : size(sizes), objects(live) {}

	double round()
	{
		generator() = random;
		ChurnPlan plan(size, 0, 0);

		for (uint32_t i = 0; i < STEPS; i++)
			plan.steps.push_back({ static_cast<uint32_t>(generator()() % objects.size()), size() });
		random = generator();
		return time_ns([&] {
			for (Step step : plan.steps) {
				heap.free(objects[step.slot]);
				objects[step.slot] = make(heap, step.size);
			}
		}) / STEPS;
	}
};

auto churning(Sizes size, uint32_t live)
{
	return [=](auto tag) {
		auto churn = std::make_shared<FreshChurn<typename decltype(tag)::Type>>(size, live);

		return [churn] { return churn->round(); };
	};
}

void race_large()
{
	race("large", beside_peer(churning(large_size, 48)));
}

void race_clearing()
{
	for (auto [name, start] : { std::pair{ "clear-small", churning(script_size, LIVE) },
				    { "clear-large", churning(large_size, 48) } })
		race(name, { { CallocHeap::name, start(Tag<CallocHeap>()) },
			     { ClearingZoneHeap::name, start(Tag<ClearingZoneHeap>()) } });
}

// Of a frame's objects, two in three are gone at its end. The others replace older ones at random.
template <class Heap> struct Frames {
	static constexpr uint32_t FRAMES = 100, OBJECTS = 1500, LASTING = 500, LARGE = 4;
	Heap heap;
	std::mt19937 random = generator();
	std::vector<Token> lasting = std::vector<Token>(LIVE), passing = std::vector<Token>(OBJECTS);
	std::vector<uint64_t> trips;

	std::vector<Step> plan_frame()
	{
		std::vector<Step> steps(OBJECTS);

		for (auto &step : steps)
			step = { static_cast<uint32_t>(generator()() % LIVE), script_size() };
		for (uint32_t i = 0; i < LARGE; i++)
			steps[generator()() % OBJECTS].size = large_size();
		return steps;
	}

	void play(const std::vector<Step> &steps)
	{
		for (uint32_t i = 0; i < OBJECTS; i++) {
			passing[i] = make(heap, steps[i].size);
			if (i % (OBJECTS / LASTING) == 0)
				heap.free(std::exchange(lasting[steps[i].slot], std::exchange(passing[i], 0)));
		}
		for (uint32_t i = 0; i < OBJECTS; i++) {
			if (i % (OBJECTS / LASTING))
				heap.free(passing[i]);
		}
	}

	// The 95th percentile of a frame's time, in microseconds.
	double round()
	{
		uint64_t before = requests;
		std::vector<double> times;

		generator() = random;
		for (uint32_t frame = 0; frame < FRAMES; frame++) {
			auto steps = plan_frame();

			usleep(4000);
			times.push_back(time_ns([&] { play(steps); }) / 1e3);
		}
		random = generator();
		trips.push_back(requests - before);
		std::sort(times.begin(), times.end());
		return times[FRAMES * 95 / 100 - 1];
	}
};

void race_frames()
{
	Frames<PeerHeap> peer;
	Frames<ZoneHeap<0>> ours;

	race("frames", { { PeerHeap::name, [&] { return peer.round(); } },
			 { ZoneHeap<0>::name, [&] { return ours.round(); } } }, "us");
	std::printf("%d-bit frames      requests to a keeper in each %u frames:", WIDTH, ours.FRAMES);
	for (uint64_t trips : ours.trips)
		std::printf(" %llu", static_cast<unsigned long long>(trips));
	std::puts("");
}

constexpr uint32_t LEVEL_OBJECTS = 100000;

std::vector<uint32_t> level_sizes()
{
	return ChurnPlan(script_size, LEVEL_OBJECTS, 0).first_sizes;
}

// A zone of which a level's objects, with their headers and padding, take @percent.
size_t zone_for_level(uint32_t percent)
{
	size_t bytes = 0;

	for (uint32_t size : level_sizes())
		bytes += objzone_block_length(size);
	return bytes / percent * 100;
}

// Each round is a new process, whose keeper has gone to sleep. A time is for one allocation.
void race_first_level()
{
	const size_t bytes = zone_for_level(50);
	const auto sizes = level_sizes();
	auto *result = map_shared<double>();

	race("first-level", beside_peer([&](auto tag) {
		return [&] {
			finish_child(start_child([&] {
				typename decltype(tag)::Type heap(bytes);

				usleep(4000);
				*result = time_ns([&] {
					for (uint32_t size : sizes)
						make(heap, size);
				}) / LEVEL_OBJECTS;
			}));
			return *result;
		};
	}));
}

// Load a level that differs from the one before, and later free it in random order.
template <class Heap> struct Levels {
	Heap heap;
	std::mt19937 random = generator();

	explicit Levels(size_t bytes) : heap(bytes) {}

	double round()
	{
		std::vector<Token> objects(LEVEL_OBJECTS);

		generator() = random;
		auto sizes = level_sizes();

		usleep(4000);
		double time = time_ns([&] {
			for (uint32_t i = 0; i < LEVEL_OBJECTS; i++)
				objects[i] = make(heap, sizes[i]);
		});

		std::shuffle(objects.begin(), objects.end(), generator());
		random = generator();
		usleep(4000);
		return (time + time_ns([&] {
			for (Token object : objects)
				heap.free(object);
		})) / LEVEL_OBJECTS;
	}
};

void race_later_levels()
{
	for (auto [name, percent] : { std::pair{ "later-level", 50U }, { "tight-level", 80U } }) {
		race(name, beside_peer([bytes = zone_for_level(percent)](auto tag) {
			auto levels = std::make_shared<Levels<typename decltype(tag)::Type>>(bytes);

			return [levels] { return levels->round(); };
		}));
	}
}

// In each turn, two threads allocate a batch each, and then free each other's.
template <class Heap> struct Exchange {
	static constexpr uint32_t BATCH = 2000, TURNS = 50;
	Heap heap;
	const std::vector<uint32_t> &sizes;
	std::vector<Token> batches[2] = { std::vector<Token>(BATCH), std::vector<Token>(BATCH) };
	std::atomic<uint32_t> arrived{ 0 };
	int orders[2];

	explicit Exchange(const std::vector<uint32_t> &all_sizes) : sizes(all_sizes)
	{
		must(!pipe(orders), "pipe");
		std::thread([this] {
			for (char order; read(orders[0], &order, 1) == 1;) {
				meet();
				play(1);
			}
		}).detach();
	}

	void meet()
	{
		uint32_t due = (arrived++ | 1) + 1;

		spin_until([&] { return arrived >= due; });
	}

	void play(uint32_t me)
	{
		for (uint32_t turn = 0; turn < TURNS; turn++) {
			const uint32_t *size = &sizes[static_cast<size_t>(me ? turn : TURNS - 1 - turn) * BATCH];

			for (Token &object : batches[me])
				object = make(heap, *size++);
			meet();
			for (Token object : batches[!me])
				heap.free(object);
			meet();
		}
	}

	double round()
	{
		must(write(orders[1], "", 1) == 1, "write");
		meet();
		return time_ns([&] { play(0); }) / (2 * BATCH * TURNS);
	}
};

void race_exchange()
{
	static const auto sizes = level_sizes();

	race("exchange", beside_peer([](auto tag) {
		// Its second thread never ends, so neither does this.
		return [exchange = new Exchange<typename decltype(tag)::Type>(sizes)] { return exchange->round(); };
	}));
}

void race_names()
{
	constexpr uint32_t NAMES = 3000, FINDS = 30000;
	std::vector<std::string> names;
	std::vector<const char *> sought;
	ZoneHeap<0> heap;
	BoostHeap boost;

	for (uint32_t i = 0; i < NAMES; i++) {
		names.push_back("units/guard-" + std::to_string(generator()() % 1000) + "-" + std::to_string(i));
		must(!oz_name_publish(heap.zone, names[i].c_str(), heap.alloc(sizeof(int))), "oz_name_publish");
		boost.segment.construct<int>(names[i].c_str())(0);
	}
	for (uint32_t i = 0; i < FINDS; i++)
		sought.push_back(names[generator()() % NAMES].c_str());

	auto finding = [&](auto find) {
		return [&sought, find] {
			return time_ns([&] {
				for (const char *name : sought)
					must(find(name), "finding a name");
			}) / FINDS;
		};
	};
	race("names", {
		{ boost.name, finding([&](const char *name) { return boost.segment.find<int>(name).first; }) },
		{ heap.name, finding([&](const char *name) { return oz_name_find(heap.zone, name); }) },
	});
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, {
		{ "large", race_large },
		{ "frames", race_frames },
		{ "first-level", race_first_level },
		{ "later-level", race_later_levels },
		{ "exchange", race_exchange },
		{ "clearing", race_clearing },
		{ "names", race_names },
	});
}
