// SPDX-License-Identifier: GPL-2.0
// Plain pointers, alignment and std::pmr in C++.
#include <objzone/pmr.hpp>

#include "harness.hpp"

namespace
{

constexpr uint64_t ADDRESS = 0x60000000;

struct Node {
	Node *next;
	const char *name;
	oz::vector<Node *> friends;
};
OZ_DESCRIBE(Node, "node", next, name, friends)

struct alignas(64) Matrix { float cells[16]; };
OZ_DESCRIBE(Matrix, "matrix", cells)

void plain_pointers_come_back_from_a_save(const oz::zone &plain)
{
	oz::zone zone(nullptr, 1 << 20, unnamed, ADDRESS);
	Node *node = zone.find_or_make<Node>("node");
	std::string path = scratch_path();

	node->next = zone.make<Node>(node, "a constant");
	node->friends = { node, node->next };
	EXPECT(error_of([&] { return zone.save(path.c_str()); }) == EFAULT);
	node->next->name = oz_strdup(zone, "second");
	zone.save(path.c_str());

	zone = oz::zone();
	zone = oz::zone::load(path.c_str(), nullptr, unnamed);
	EXPECT(zone.find<Node>("node") == node && node->friends[1]->next == node && !std::strcmp(node->next->name, "second"));
	EXPECT(!unlink(path.c_str()) && plain.type<Node>() && error_of([&] { return plain.make<Node>(); }) == EFAULT);
}

void a_type_and_a_container_get_their_alignment(const oz::zone &zone)
{
	oz::memory_resource memory;
	struct oz_stat stat;

	memory.reset(zone);
	for (int i = 0; i < 4; i++) {
		std::pmr::vector<Matrix> matrices(3, &memory);

		EXPECT(oz_handle_of(zone, matrices.data()) % 64 == 1 && oz_handle_of(zone, zone.make<Matrix>()) % 64 == 1);
	}
	EXPECT(!oz_stat(zone, &stat) && stat.objects == 4);
	try {
		EXPECT(std::pmr::string(5 << 20, 'x', &memory).empty());
	} catch (const std::bad_alloc &) {
		EXPECT(errno == ENOMEM);
	}
}

} // namespace

int main()
{
	return run_tests("pointers", { TEST(plain_pointers_come_back_from_a_save), TEST(a_type_and_a_container_get_their_alignment) });
}
