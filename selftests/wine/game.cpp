// SPDX-License-Identifier: GPL-2.0
// A game's own DLL, in C++, which guest_test.c loads. Loading it loads objzone.dll.
#include <windows.h>

#include <objzone.hpp>
#include <objzone/value.h>

enum class job : uint8_t { warrior, thief };

// Windows lays bit-fields of different types out in its own way.
struct hero {
	oz::string name;
	oz::vector<int32_t> scars;
	std::optional<job> trade;
	uint8_t is_awake : 1;
	uint32_t level : 7;
};

OZ_DESCRIBE(hero, "hero", name, scars, trade, is_awake, level);

static bool is_described_right(const oz::zone &zone, hero *ada)
{
	oz_cursor whole, level, trade;
	oz_scalar number;
	char name[8];

	ada->level = 77;
	ada->trade = job::thief;
	return !oz_cursor_open(zone, oz_handle_of(zone, ada), &whole) && !oz_cursor_find(&whole, "level", &level) &&
	       oz_cursor_read(&level, &number) > 0 && number.as.bits == 77 && !oz_cursor_find(&whole, "trade", &trade) &&
	       oz_cursor_unwrap(&trade, &trade) == 1 && oz_enum_format(&trade, 1, name, sizeof(name)) > 0 && !strcmp(name, "thief");
}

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
		return error.code() != ENOENT || ada->name != "Ada" || ada->scars[99] != 99 || !is_described_right(zone, ada);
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
