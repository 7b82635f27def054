// SPDX-License-Identifier: MIT
// A zone as the memory of std::pmr's containers.
#ifndef OBJZONE_PMR_HPP
#define OBJZONE_PMR_HPP

#include <memory_resource>

#include <objzone.hpp>

namespace oz
{

// Each container has a pointer to its resource. So for containers that lie in the zone themselves, make
// this a global of a program that has called oz_globals_attach(), but not one of those that it attaches.
class memory_resource : public std::pmr::memory_resource {
public:
	explicit memory_resource(oz_zone *zone = nullptr) noexcept : zone_(zone) {}

	// For a global, which is made before its zone is open.
	void reset(oz_zone *zone) noexcept { zone_ = zone; }

private:
	oz_zone *zone_;

	void *do_allocate(size_t size, size_t alignment) override
	{
		void *object = zone_ ? oz_memalign(zone_, alignment, size) : nullptr;

		if (object)
			return object;
#ifdef __cpp_exceptions
		throw std::bad_alloc();
#else
		std::abort();
#endif
	}

	void do_deallocate(void *object, size_t, size_t) override { oz_free_ptr(zone_, object); }
	bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override { return this == &other; }
};

} // namespace oz

#endif // OBJZONE_PMR_HPP
