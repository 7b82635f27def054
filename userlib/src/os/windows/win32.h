/* SPDX-License-Identifier: MIT */
/* What the files of this folder share. */
#ifndef OZ_OS_WINDOWS_WIN32_H
#define OZ_OS_WINDOWS_WIN32_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <stdlib.h>

#include "os/private.h"

#define PATH_LENGTH	32768
#define SHARE_ALL	(FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/**
 * struct oz_descriptor - what a descriptor of os/private.h stands for
 * @file: NULL, or the file in this process; for a channel, its lifeline
 * @section: NULL, or that file's for mapping
 * @relay: NULL, or the relay that has it open
 * @remote: its number there
 * @is_used: the entry is not free
 */
struct oz_descriptor {
	HANDLE file;
	HANDLE section;
	struct oz_relay *relay;
	int remote;
	atomic_bool is_used;
};

/* A request, which becomes its answer. That one's bytes go to @answer, which has @room for them. */
struct oz_relay_exchange {
	struct oz_relay_message message;
	const void *request;
	void *answer;
	size_t room;
};

/* descriptors.c */
int oz_descriptor_add(HANDLE file, struct oz_relay *relay, int remote);
struct oz_descriptor *oz_descriptor_at(int fd);
void oz_descriptors_end(void);

/* errors.c */
int oz_win32_error(void);

/* paths.c; each result is to free(), or NULL with GetLastError() set */
wchar_t *oz_path_widen(const char *path);
wchar_t *oz_path_setting(const wchar_t *name);
char *oz_path_narrow(const wchar_t *path);
char *oz_path_to_linux(const wchar_t *path);
wchar_t *oz_path_join(const wchar_t *start, const wchar_t *end);
bool oz_path_is_directory(const wchar_t *path);
bool oz_path_is_device(const wchar_t *path);
bool oz_is_wine(void);

/* relay.c */
int oz_relay_add(const struct oz_relay_greeting *greeting, const char *directory);
struct oz_relay *oz_relay_latest(void);
bool oz_relay_is_dead(const struct oz_relay *relay);
int oz_relay_call(struct oz_relay *relay, struct oz_relay_exchange *exchange);
int oz_relay_ask(struct oz_relay *relay, enum oz_relay_call call, int64_t first, int64_t second, int64_t third);
HANDLE oz_relay_open(const struct oz_relay *relay, int remote, DWORD access);
void oz_relays_end(void);

#endif /* OZ_OS_WINDOWS_WIN32_H */
