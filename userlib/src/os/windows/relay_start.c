// SPDX-License-Identifier: MIT
/* Finding objzone-keeper, and starting it as this process's relay. */
#include "os/windows/win32.h"

#define KEEPER		L"objzone-keeper"
/* Wine gives no handle for a Linux program, so one that fails to start can only be waited for. */
#define GREETING_MS	10000

/* Lets one thread start it. */
static struct oz_os_mutex lock = OZ_OS_MUTEX_INIT;

static bool is_file(const wchar_t *path)
{
	return path && GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES && !oz_path_is_directory(path);
}

static wchar_t *find_beside(HMODULE module)
{
	wchar_t *path = calloc(PATH_LENGTH + ARRAYSIZE(KEEPER), sizeof(*path));
	wchar_t *slash = path && GetModuleFileNameW(module, path, PATH_LENGTH) ? wcsrchr(path, '\\') : NULL;

	if (slash)
		wcscpy(slash + 1, KEEPER);
	if (slash && is_file(path))
		return path;
	free(path);
	return NULL;
}

/* This prefix leads to Linux's files even if no drive does. */
static wchar_t *from_linux(const wchar_t *path)
{
	wchar_t *whole = oz_path_join(L"\\\\?\\unix", path);

	for (wchar_t *slash = whole; slash && (slash = wcschr(slash, '/'));)
		*slash = '\\';
	return whole;
}

static wchar_t *find_installed(const wchar_t *path)
{
	wchar_t *whole = from_linux(path);

	if (is_file(whole))
		return whole;
	free(whole);
	return NULL;
}

static wchar_t *find_keeper(void)
{
	extern IMAGE_DOS_HEADER __ImageBase;
	wchar_t *chosen = oz_path_setting(L"OBJZONE_KEEPER"), *path;

	if (!chosen)
		return find_beside(NULL) ?: find_beside((HMODULE)&__ImageBase) ?:
		       find_installed(L"/usr/local/bin/" KEEPER) ?: find_installed(L"/usr/bin/" KEEPER);
	if (*chosen != '/')
		return chosen;
	path = from_linux(chosen);
	free(chosen);
	return path;
}

static int await_greeting(HANDLE file, struct oz_relay_greeting *greeting)
{
	for (uint64_t end = GetTickCount64() + GREETING_MS; GetTickCount64() < end; Sleep(1)) {
		DWORD done;

		if (ReadFile(file, greeting, sizeof(*greeting), &done, &(OVERLAPPED){ .Offset = 0 }) && done == sizeof(*greeting))
			return 0;
	}
	return -ETIMEDOUT;
}

/* The file is named from the working directory, so that no path needs quoting or translating. */
static int run(const wchar_t *keeper, struct oz_relay_greeting *greeting, const char **cause)
{
	wchar_t directory[MAX_PATH + 1], path[MAX_PATH], command[64];
	STARTUPINFOW startup = { .cb = sizeof(startup) };
	HANDLE file = INVALID_HANDLE_VALUE;
	PROCESS_INFORMATION process;
	int ret;

	*cause = "no file can be made in the directory that TMP names";
	if (GetTempPathW(ARRAYSIZE(directory), directory) && GetTempFileNameW(directory, L"oz", 0, path))
		file = CreateFileW(path, GENERIC_READ, SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE, NULL);
	if (file == INVALID_HANDLE_VALUE)
		return -EIO;

	swprintf(command, ARRAYSIZE(command), KEEPER L" --relay %ls", wcsrchr(path, '\\') + 1);
	*cause = "it is not a Linux program that may be run, or the 64-bit C library is missing";
	ret = CreateProcessW(keeper, command, NULL, NULL, FALSE, 0, NULL, directory, &startup, &process) ? 0 : -ENOEXEC;
	if (!ret) {
		*cause = "it did not answer; run it on Linux with --version to see why";
		ret = await_greeting(file, greeting);
	}
	CloseHandle(file);
	return ret;
}

static int start(const wchar_t *keeper, struct oz_relay_greeting *greeting, const char **cause)
{
	wchar_t *setting = oz_path_setting(L"OBJZONE_DIR");
	char *directory = setting ? oz_path_to_linux(setting) : NULL;
	int ret = setting && !directory ? -ENOENT : 0;

	*cause = "OBJZONE_DIR is in a directory that does not exist";
	ret = ret ?: run(keeper, greeting, cause);
	/* A relay that is asked nothing ends by itself. */
	if (!ret && greeting->version != OBJZONE_PROTOCOL)
		ret = -EPROTO;
	if (!ret) {
		*cause = "its pipes cannot be opened; Wine and it must see the same /proc";
		ret = oz_relay_add(greeting, directory ?: "");
	}
	free(directory);
	free(setting);
	return ret;
}

static int find_and_start(char **message, uint32_t *protocol)
{
	struct oz_relay_greeting greeting = { .version = 0 };
	const char *cause = "there is no such file";
	wchar_t *keeper = find_keeper();
	char *path;
	int ret;

	if (!keeper) {
		*message = strdup("cannot find objzone-keeper: looked beside the program and objzone.dll, and in /usr/local/bin and /usr/bin; install it, ship it, or set OBJZONE_KEEPER to its path");
		return -ENODEV;
	}
	ret = is_file(keeper) ? start(keeper, &greeting, &cause) : -ENOENT;
	path = oz_path_to_linux(keeper) ?: oz_path_narrow(keeper);
	*protocol = greeting.version;
	if (ret == -EPROTO) {
		if (asprintf(message, "the keeper '%s'", path ?: "") < 0)
			*message = NULL;
	} else if (ret) {
		if (asprintf(message, "cannot start the keeper '%s': %s", path ?: "", cause) < 0)
			*message = NULL;
		ret = -ENODEV;
	}
	free(path);
	free(keeper);
	return ret;
}

/*
 * Make sure that there is a live relay. After a failure, @message is a sentence to free(), or NULL.
 * After -EPROTO it only names the relay, whose @protocol is not ours.
 * This uses the loader, so the caller must hold no lock.
 */
int oz_os_relay_start(char **message, uint32_t *protocol)
{
	int ret;

	*message = NULL;
	if (!oz_is_wine()) {
		*message = strdup("a zone needs a keeper, which is a Linux program, so objzone.dll opens zones only under Wine, or with OZ_LOCAL");
		return -ENOTSUP;
	}
	oz_os_mutex_lock(&lock);
	ret = oz_relay_ask(oz_relay_latest(), OZ_RELAY_PING, 0, 0, 0) ? find_and_start(message, protocol) : 0;
	oz_os_mutex_unlock(&lock);
	return ret;
}
