/* SPDX-License-Identifier: GPL-2.0 */
/* The heaps that are compared, behind one interface. */
#ifndef HEAPS_H
#define HEAPS_H

#include <boost/interprocess/managed_shared_memory.hpp>
#include <malloc.h>
#include <memory>
#include <sys/ioctl.h>
#ifdef __x86_64__
#include <mimalloc.h>
#endif

#include <linux/objzone.h>

#include "bench.h"

// A library that lacks the flag never clears.
#ifndef OZ_UNINIT
#define OZ_UNINIT 0
#endif

constexpr size_t HEAP_BYTES = 160 << 20;

// A handle or an address.
using Token = uintptr_t;

// Like its peers, it does not clear what it allocates.
template <unsigned int flags, size_t bytes = HEAP_BYTES> struct ZoneHeap {
	static constexpr const char *name = flags ? "objzone-exact" : "objzone";
	static constexpr bool shared = true;
	oz_zone *zone;

	explicit ZoneHeap(size_t size = bytes) : zone(oz_open(nullptr, size, OZ_PRIVATE | flags)) { must(zone, "oz_open"); }
	ZoneHeap(const ZoneHeap &) = delete;
	~ZoneHeap() { oz_close(zone); }

	Token alloc(uint32_t size) const
	{
		oz_handle object = oz_alloc(zone, size, OZ_UNINIT);

		must(object, "oz_alloc");
		return object;
	}

	void free(Token object) const { must(!oz_free(zone, object), "oz_free"); }
	void *address(Token object) const { return oz_ptr(zone, object); }
};

struct ClearingZoneHeap : ZoneHeap<0> {
	static constexpr const char *name = "objzone-clear";

	Token alloc(uint32_t size) const
	{
		oz_handle object = oz_alloc(zone, size, OZ_ZERO);

		must(object, "oz_alloc");
		return object;
	}
};

struct IoctlHeap : ZoneHeap<OZ_EXACT> {
	static constexpr const char *name = "ioctl";
	int fd = oz_share(zone, 0);

	~IoctlHeap() { close(fd); }

	Token alloc(uint32_t size) const
	{
		objzone_alloc request{};

		request.size = size;
		must(!ioctl(fd, OBJZONE_IOC_ALLOC, &request), "ALLOC");
		return request.handle;
	}

	void free(Token object) const
	{
		objzone_free request{};

		request.handle = object;
		must(!ioctl(fd, OBJZONE_IOC_FREE, &request), "FREE");
	}

	template <class Request> void batch(unsigned int command, Request *items, uint32_t count) const
	{
		objzone_batch batch{ reinterpret_cast<uintptr_t>(items), count, 0 };

		must(ioctl(fd, command, &batch) == static_cast<int>(count), "a batch");
	}
};

struct BoostHeap {
	static constexpr const char *name = "Boost";
	static constexpr bool shared = true;
	std::string file = "objzone-bench-" + std::to_string(getpid());
	boost::interprocess::managed_shared_memory segment{ boost::interprocess::create_only,
							    file.c_str(), HEAP_BYTES };

	BoostHeap() { boost::interprocess::shared_memory_object::remove(file.c_str()); }

	Token alloc(uint32_t size)
	{
		void *object = segment.allocate(size);

		must(object, "an allocation");
		return reinterpret_cast<Token>(object);
	}

	void free(Token object) { segment.deallocate(reinterpret_cast<void *>(object)); }
};

template <void *(*allocate)(size_t), void (*release)(void *)> struct PrivateHeap {
	static constexpr bool shared = false;

	static Token alloc(uint32_t size)
	{
		void *object = allocate(size);

		must(object, "an allocation");
		return reinterpret_cast<Token>(object);
	}

	static void free(Token object) { release(address(object)); }
	static void *address(Token object) { return reinterpret_cast<void *>(object); }
};

struct GlibcHeap : PrivateHeap<malloc, ::free> {
	static constexpr const char *name = "glibc";

	// Keep what has been faulted in, as the shared heaps do.
	explicit GlibcHeap(size_t /*size*/ = 0) { mallopt(M_TRIM_THRESHOLD, HEAP_BYTES); }
};

inline void *calloc_one(size_t size)
{
	return calloc(1, size);
}

struct CallocHeap : PrivateHeap<calloc_one, ::free> {
	static constexpr const char *name = "calloc";
};

#ifdef __x86_64__
struct MimallocHeap : PrivateHeap<mi_malloc, mi_free> {
	static constexpr const char *name = "mimalloc";

	explicit MimallocHeap(size_t /*size*/ = 0)
	{
		Token probe = CallocHeap::alloc(16);

		must(!mi_is_in_heap_region(reinterpret_cast<void *>(probe)), "keeping glibc's malloc");
		CallocHeap::free(probe);
		mi_option_disable(mi_option_allow_decommit);
	}
};

using PeerHeap = MimallocHeap;
#else
using PeerHeap = GlibcHeap;
#endif

inline bool with_ioctls()
{
	return !quick && oz_backend(ZoneHeap<0>().zone) == OZ_MODULE;
}

// A contender for each heap, Boost first. Workload<Heap> has a round().
template <template <class> class Workload, class... Args>
std::vector<Contender> on_every_heap(const Args &...args)
{
	std::vector<Contender> contenders;
	auto add = [&](auto *tag) {
		using Heap = std::remove_pointer_t<decltype(tag)>;
		auto workload = std::make_shared<Workload<Heap>>(args...);

		contenders.push_back({ Heap::name, [workload] { return workload->round(); } });
	};

	add(static_cast<BoostHeap *>(nullptr));
	add(static_cast<ZoneHeap<0> *>(nullptr));
	add(static_cast<ClearingZoneHeap *>(nullptr));
	add(static_cast<GlibcHeap *>(nullptr));
#ifdef __x86_64__
	add(static_cast<MimallocHeap *>(nullptr));
#endif
	if (!quick)
		add(static_cast<ZoneHeap<OZ_EXACT> *>(nullptr));
	if (with_ioctls())
		add(static_cast<IoctlHeap *>(nullptr));
	return contenders;
}

#endif /* HEAPS_H */
