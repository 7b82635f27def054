// SPDX-License-Identifier: MIT
/* Paths and settings, between a caller's bytes, Windows's UTF-16 and Linux's names. */
#include "os/windows/win32.h"

typedef char *CDECL unix_file_name(const wchar_t *path);

/* Only Wine has this function. Looking for it takes the loader's lock. */
static unix_file_name *find_translator(void)
{
	return (unix_file_name *)(void (*)(void))GetProcAddress(GetModuleHandleW(L"kernel32.dll"),
								"wine_get_unix_file_name");
}

bool oz_is_wine(void)
{
	return find_translator();
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		SetLastError(ERROR_NOT_ENOUGH_MEMORY);
	return memory;
}

/* An old game has its paths in the ANSI code page, whose letters outside ASCII are seldom valid UTF-8. */
wchar_t *oz_path_widen(const char *path)
{
	UINT code_page = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0) ? CP_UTF8 : CP_ACP;
	int length = MultiByteToWideChar(code_page, 0, path, -1, NULL, 0);
	wchar_t *wide = allocate((size_t)length, sizeof(*wide));

	if (wide)
		MultiByteToWideChar(code_page, 0, path, -1, wide, length);
	return wide;
}

/* In UTF-8. */
char *oz_path_narrow(const wchar_t *path)
{
	int length = WideCharToMultiByte(CP_UTF8, 0, path, -1, NULL, 0, NULL, NULL);
	char *narrow = allocate((size_t)length, 1);

	if (narrow)
		WideCharToMultiByte(CP_UTF8, 0, path, -1, narrow, length, NULL, NULL);
	return narrow;
}

/* One that begins with a slash is taken for Linux's already. Of any other, the directory must exist. */
char *oz_path_to_linux(const wchar_t *path)
{
	char *translated, *copy;

	if (*path == '/')
		return oz_path_narrow(path);
	translated = find_translator()(path);
	if (!translated) {
		SetLastError(ERROR_PATH_NOT_FOUND);
		return NULL;
	}
	copy = allocate(strlen(translated) + 1, 1);
	if (copy)
		memcpy(copy, translated, strlen(translated) + 1);
	HeapFree(GetProcessHeap(), 0, translated);
	return copy;
}

wchar_t *oz_path_join(const wchar_t *start, const wchar_t *end)
{
	wchar_t *path = allocate(wcslen(start) + wcslen(end) + 1, sizeof(*path));

	if (path)
		wcscat(wcscpy(path, start), end);
	return path;
}

bool oz_path_is_directory(const wchar_t *path)
{
	DWORD attributes = GetFileAttributesW(path);

	return attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
}

/* Names such as "aux" and "con.sav" stand for a device in any directory. Those of pipes do not count. */
bool oz_path_is_device(const wchar_t *path)
{
	wchar_t whole[MAX_PATH];
	DWORD length = GetFullPathNameW(path, MAX_PATH, whole, NULL);

	return length && length < MAX_PATH && !wcsncmp(whole, L"\\\\.\\", 4) && !wcschr(whole + 4, '\\');
}

/* NULL too if the variable is empty or unset. */
wchar_t *oz_path_setting(const wchar_t *name)
{
	DWORD length = GetEnvironmentVariableW(name, NULL, 0);
	wchar_t *value = length > 1 ? allocate(length, sizeof(*value)) : NULL;

	if (value)
		GetEnvironmentVariableW(name, value, length);
	return value;
}

/* getenv() would miss what the program has set through another C run-time. This lasts until the next call. */
const char *oz_os_setting(const char *name)
{
	static _Thread_local char value[64];
	DWORD length = GetEnvironmentVariableA(name, value, sizeof(value));

	return !length ? NULL : length < sizeof(value) ? value : "...";
}
