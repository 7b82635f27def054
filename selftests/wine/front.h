/* SPDX-License-Identifier: GPL-2.0 */
/* For the Windows programs of these tests. The kernel's harness needs fork(), so here is another. */
#ifndef WINE_FRONT_H
#define WINE_FRONT_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <fcntl.h>
#include <io.h>

#include "protocol.h"

#define SIGKILL_ON_LINUX 9
#define SIGSTOP_ON_LINUX 19

/* A call has failed with this errno, and a message that has these words. */
#define MUST_FAIL(has_failed, error, words) MUST((has_failed) && oz_errno == (error) && strstr(oz_last_error(), words))

struct test {
	const char *name;
	void (*run)(void);
};

#define TEST(name) { #name, name }

/* Run this program again, to do what is called @name. */
static inline HANDLE start_self(const char *name)
{
	STARTUPINFOW startup = { .cb = sizeof(startup) };
	wchar_t path[MAX_PATH], command[MAX_PATH];
	PROCESS_INFORMATION process;

	GetModuleFileNameW(NULL, path, MAX_PATH);
	swprintf(command, MAX_PATH, L"self %s", name);
	MUST(CreateProcessW(path, command, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process));
	return process.hProcess;
}

static inline bool succeeds(HANDLE process)
{
	DWORD status = 1;

	if (WaitForSingleObject(process, 2 * PATIENCE_MS))
		TerminateProcess(process, 1);
	return GetExitCodeProcess(process, &status) && !status;
}

/* Each test has a process of its own. Those after the first NULL are only parts for others to start. */
static inline int run_tests(const struct test *tests, size_t count, const char *chosen)
{
	int failed = 0, number = 0;

	setvbuf(stdout, NULL, _IONBF, 0);
	_setmode(1, _O_BINARY);
	for (size_t i = 0; chosen && i < count; i++) {
		if (tests[i].name && !strcmp(tests[i].name, chosen)) {
			tests[i].run();
			return 0;
		}
	}
	for (size_t i = 0; !chosen && i < count && tests[i].name; i++) {
		bool has_passed = succeeds(start_self(tests[i].name));

		printf("%s %d %s\n", has_passed ? "ok" : "not ok", ++number, tests[i].name);
		failed += !has_passed;
	}
	return failed || !number;
}

/* For a pid of Linux. One that nobody has reaped yet has no working directory. */
static inline bool is_running(int pid)
{
	char path[64];

	snprintf(path, sizeof(path), "\\\\?\\unix\\proc\\%d\\cwd\\proc", pid);
	return GetFileAttributesA(path) != INVALID_FILE_ATTRIBUTES;
}

struct host {
	struct oz_port *port;
	struct oz_client_info client;
};

/* @width is "32" or "64". */
static inline const char *host_path(const char *width)
{
	static char path[MAX_PATH];

	snprintf(path, sizeof(path), "%s/%s/selftests/wine/host", getenv("TEST_ROOT"), width);
	return path;
}

static inline struct host launch(struct oz_zone *zone, const char *width)
{
	struct host host;

	MUST(zone && !oz_host_launch(zone, (const char *[]){ host_path(width), NULL }, PATIENCE_MS, &host.client));
	host.port = oz_port_open(zone, "host");
	MUST(host.port);
	return host;
}

static inline int32_t ask(struct host host, enum op op, oz_handle object, int32_t first, int32_t second)
{
	struct oz_message message = message_with(op, (struct numbers){ first, second });

	message.object = object;
	MUST(!oz_call(host.port, &message, &message, PATIENCE_MS));
	return numbers_in(&message).first;
}

#endif /* WINE_FRONT_H */
