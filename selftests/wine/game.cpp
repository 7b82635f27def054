// SPDX-License-Identifier: GPL-2.0
// A game's own DLL, in C++, which guest_test.c loads. Loading it loads objzone.dll.
#include <windows.h>

#include <objzone.hpp>

struct hero {
	oz::string name;
	oz::vector<int32_t> scars;
};

OZ_DESCRIBE(hero, "hero", name, scars);

extern "C" __declspec(dllexport) int play(void);
extern "C" __declspec(dllexport) void keep_busy(void);

// Returns 0 if all is well.
int play(void)
{
	oz::zone zone(nullptr, 1 << 20, OZ_PRIVATE);
	hero *ada = zone.make<hero>();

	ada->name = "Ada";
	for (int32_t i = 0; i < 100; i++)
		ada->scars.push_back(i);
	try {
		oz::zone("no such zone");
	} catch (const oz::error &error) {
		return error.code() != ENOENT || ada->name != "Ada" || ada->scars[99] != 99;
	}
	return 1;
}

static oz::zone world;

// Each of these calls has the lock of the keeper's mailbox.
static DWORD WINAPI search(void *has_begun)
{
	for (SetEvent(has_begun); !oz_name_find(world, "nothing");)
		;
	return 0;
}

void keep_busy(void)
{
	HANDLE has_begun = CreateEventA(nullptr, FALSE, FALSE, nullptr);

	world = oz::zone(nullptr, 1 << 20, OZ_PRIVATE);
	CreateThread(nullptr, 0, search, has_begun, 0, nullptr);
	WaitForSingleObject(has_begun, INFINITE);
	Sleep(20);
}
