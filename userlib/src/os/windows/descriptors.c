// SPDX-License-Identifier: MIT
/* Descriptors. Each is an index into a table of the DLL's own, which the program cannot reach. */
#include "os/windows/win32.h"

/* An open zone takes three. */
#define MOST_DESCRIPTORS 4096

/* The last entry stays empty, and stands for every bad descriptor. */
static struct oz_descriptor table[MOST_DESCRIPTORS + 1];

struct oz_descriptor *oz_descriptor_at(int fd)
{
	return &table[MIN((unsigned int)fd, MOST_DESCRIPTORS)];
}

static void release(const struct oz_descriptor *entry)
{
	if (entry->section)
		CloseHandle(entry->section);
	if (entry->file)
		CloseHandle(entry->file);
	if (entry->relay)
		oz_relay_ask(entry->relay, OZ_RELAY_CLOSE, entry->remote, 0, 0);
}

/* This takes its arguments over, even if it fails. A negative @remote is passed on. */
int oz_descriptor_add(HANDLE file, struct oz_relay *relay, int remote)
{
	if (remote < 0)
		return remote;
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
		if (!table[fd].is_used && !atomic_exchange(&table[fd].is_used, true)) {
			table[fd].file = file;
			table[fd].relay = relay;
			table[fd].remote = remote;
			return fd;
		}
	}
	release(&(struct oz_descriptor){ .file = file, .relay = relay, .remote = remote });
	return -EMFILE;
}

void oz_os_close(int fd)
{
	struct oz_descriptor *entry = oz_descriptor_at(fd);

	release(entry);
	entry->file = entry->section = NULL;
	entry->relay = NULL;
	entry->is_used = false;
}

/* The DLL is being unloaded. This ends the clients of zones that are still open. */
void oz_descriptors_end(void)
{
	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		oz_os_close(fd);
}

/* Both are channels that have no lifeline yet. */
int oz_os_move_fd(int from, int to)
{
	struct oz_descriptor old = { .relay = table[to].relay, .remote = table[to].remote };

	table[to].relay = table[from].relay;
	table[to].remote = table[from].remote;
	table[from].relay = old.relay;
	table[from].remote = old.remote;
	oz_os_close(from);
	return 0;
}

uint64_t oz_os_file_id(int fd)
{
	return oz_descriptor_at(fd)->is_used ? (uint64_t)fd + 1 : 0;
}

static int open_to_read(const wchar_t *path)
{
	HANDLE file;
	int ret;

	/* No save can have a device's name, and reading the device might never end. */
	if (oz_path_is_device(path))
		return -ENOENT;
	file = CreateFileW(path, GENERIC_READ, SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
	ret = file == INVALID_HANDLE_VALUE ? oz_win32_error() : oz_descriptor_add(file, NULL, 0);
	return ret == -EACCES && oz_path_is_directory(path) ? -EISDIR : ret;
}

int oz_os_open_to_read(const char *path)
{
	wchar_t *wide = oz_path_widen(path);
	int ret = wide ? open_to_read(wide) : oz_win32_error();

	free(wide);
	return ret;
}

long oz_os_read(int fd, void *bytes, size_t size)
{
	DWORD done;

	return ReadFile(oz_descriptor_at(fd)->file, bytes, (DWORD)MIN(size, LONG_MAX), &done, NULL) ?
	       (long)done : oz_win32_error();
}

long oz_os_write(int fd, const void *bytes, size_t size)
{
	DWORD done;

	return WriteFile(oz_descriptor_at(fd)->file, bytes, (DWORD)MIN(size, LONG_MAX), &done, NULL) ?
	       (long)done : oz_win32_error();
}

int oz_os_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	OVERLAPPED at = { .Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32) };
	DWORD done;

	if (!ReadFile(oz_descriptor_at(fd)->file, bytes, (DWORD)size, &done, &at))
		return oz_win32_error();
	return done == size ? 0 : -EIO;
}

/* A game may have no standard error, but a debugger shows the line. */
void oz_os_complain(const char *message)
{
	char line[1024];

	snprintf(line, sizeof(line), "objzone: %.1000s\n", message);
	if (!WriteFile(GetStdHandle(STD_ERROR_HANDLE), line, (DWORD)strlen(line), &(DWORD){ 0 }, NULL))
		OutputDebugStringA(line);
}
