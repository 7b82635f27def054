// SPDX-License-Identifier: GPL-2.0
/* objzone.dll as a guest of a program that loads it by hand, and has another C run-time. */
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <objzone/inspect.h>
#include <objzone/runtime.h>

static HMODULE dll;

/* No call is linked, so each goes through GetProcAddress(). */
#define CALL(name)		((__typeof__(name) *)(void (*)(void))GetProcAddress(dll, #name))
#define oz_errno_location_()	CALL(oz_errno_location_)()
#define oz_last_error()		CALL(oz_last_error)()

#include "front.h"

static struct oz_zone *zone;

static void load_and_open(void)
{
	dll = LoadLibraryA("objzone.dll");
	if (!dll)
		exit(1);
	zone = CALL(oz_open)(NULL, 1 << 20, OZ_PRIVATE);
	MUST(zone);
}

static void errors_and_strings_reach_another_run_time(void)
{
	char *text;

	load_and_open();
	errno = 0;
	MUST_FAIL(!CALL(oz_open)("none", 0, 0), ENOENT, "no zone 'none'");
	/* Otherwise both have one run-time, and this tests nothing. */
	MUST(!errno);
	text = CALL(oz_printable)("a\nb");
	MUST(!strcmp(text, "a\\x0ab"));
	CALL(oz_string_free)(text);
	CALL(oz_string_free)(CALL(oz_string_copy)("c"));
}

static oz_handle last_used;

static DWORD WINAPI use_bins(void *unused)
{
	(void)unused;
	last_used = CALL(oz_alloc)(zone, 24, 0);
	MUST(!CALL(oz_free)(zone, last_used) && CALL(oz_free)(zone, 77));
	return 0;
}

/* A thread's first object is at the lowest free place, unless another thread still caches that. */
static void a_threads_cache_comes_back_when_it_exits(void)
{
	oz_handle first = 0;

	load_and_open();
	for (int i = 0; i < 20; i++) {
		MUST(!WaitForSingleObject(CreateThread(NULL, 0, use_bins, NULL, 0, NULL), PATIENCE_MS));
		first = i ? first : last_used;
		MUST(last_used == first);
	}
	MUST(!use_bins(NULL) && !WaitForSingleObject(CreateThread(NULL, 0, use_bins, NULL, 0, NULL), PATIENCE_MS));
	MUST(last_used != first);
}

static HANDLE asked, done;

/* It is older than the DLL, and outlives it. */
static DWORD WINAPI work_when_asked(void *unused)
{
	while (!WaitForSingleObject(asked, INFINITE) && !use_bins(unused))
		SetEvent(done);
	return 0;
}

static int pid_of(const struct oz_client_info *client, void *unused)
{
	(void)unused;
	return client->pid;
}

static size_t bytes_in_heaps(void)
{
	HANDLE heaps[16];
	size_t bytes = 0;

	for (DWORD count = GetProcessHeaps(ARRAYSIZE(heaps), heaps); count--;) {
		for (PROCESS_HEAP_ENTRY entry = { 0 }; HeapWalk(heaps[count], &entry);)
			bytes += entry.wFlags & PROCESS_HEAP_ENTRY_BUSY ? entry.cbData : 0;
	}
	return bytes;
}

static void load_use_and_unload(void)
{
	int relay;

	load_and_open();
	MUST(SetEvent(asked) && !use_bins(NULL) && !WaitForSingleObject(done, PATIENCE_MS));
	relay = CALL(oz_client_foreach)(zone, pid_of, NULL);
	MUST(is_running(relay));
	CALL(oz_close)(zone);
	if (!FreeLibrary(dll) || GetModuleHandleA("objzone.dll"))
		exit(1);
	while (is_running(relay))
		Sleep(1);
}

static void unloading_leaves_nothing_behind(void)
{
	size_t before;
	DWORD key;

	asked = CreateEventA(NULL, FALSE, FALSE, NULL);
	done = CreateEventA(NULL, FALSE, FALSE, NULL);
	CreateThread(NULL, 0, work_when_asked, NULL, 0, NULL);
	/* The DLL's own run-time stays, as it would in a game. */
	LoadLibraryA("msvcrt.dll");
	load_use_and_unload();
	before = bytes_in_heaps();
	TlsFree(key = TlsAlloc());
	for (int i = 0; i < 10; i++)
		load_use_and_unload();
	printf("# %zu bytes in the heaps before, and %zu after\n", before, bytes_in_heaps());
	/* Each load leaves a record of where its zone was mapped. */
	if (bytes_in_heaps() > before + 10 * 256 || TlsAlloc() != key)
		exit(1);
}

static void a_games_own_dll_brings_it_and_takes_it_away(void)
{
	for (int i = 0; i < 2; i++) {
		HMODULE game = LoadLibraryA("game.dll");
		int (*play)(void) = (int (*)(void))(void (*)(void))GetProcAddress(game, "play");

		if (!play || play() || !FreeLibrary(game) || GetModuleHandleA("objzone.dll"))
			exit(1);
	}
}

static void a_destructor_can_close_a_zone_that_a_thread_was_using_at_exit(void)
{
	void (*keep_busy)(void) = (void (*)(void))GetProcAddress(LoadLibraryA("game.dll"), "keep_busy");

	keep_busy();
	ExitProcess(0);
}

int main(int argc, char **argv)
{
	static const struct test tests[] = {
		TEST(errors_and_strings_reach_another_run_time),
		TEST(a_threads_cache_comes_back_when_it_exits),
		TEST(unloading_leaves_nothing_behind),
		TEST(a_games_own_dll_brings_it_and_takes_it_away),
		TEST(a_destructor_can_close_a_zone_that_a_thread_was_using_at_exit),
	};

	return run_tests(tests, ARRAYSIZE(tests), argc > 1 ? argv[1] : NULL);
}
