// SPDX-License-Identifier: MIT
/* Calls to the relay, each on a line that no other thread is using. os/relay.h has what is said. */
#include "os/windows/win32.h"

#include <winternl.h>

struct line {
	HANDLE requests;
	HANDLE answers;
	struct line *next;
};

/**
 * struct oz_relay - a relay, which may have been killed
 * @pid: its process id on Linux
 * @first: the line on which others are opened.
 * @first_lock: lets one thread use @first
 * @idle: the other lines that are not in use
 * @idle_lock: guards that list
 * @is_dead: it has failed to answer.
 * @earlier: the one whose death made this one start
 */
struct oz_relay {
	int32_t pid;
	struct line first;
	struct oz_os_mutex first_lock;
	struct line *idle;
	struct oz_os_mutex idle_lock;
	atomic_bool is_dead;
	struct oz_relay *earlier;
};

static struct oz_relay *_Atomic latest;

struct oz_relay *oz_relay_latest(void)
{
	return latest;
}

bool oz_relay_is_dead(const struct oz_relay *relay)
{
	return relay && relay->is_dead;
}

/*
 * The relay's descriptor @remote as a file of this process, or NULL. CreateFile() always asks to read
 * attributes, whereupon Wine opens a pipe both ways, and a write cannot tell that the reader has gone.
 */
HANDLE oz_relay_open(const struct oz_relay *relay, int remote, DWORD access)
{
	wchar_t path[sizeof("\\??\\unix\\proc\\2147483647\\fd\\2147483647")];
	UNICODE_STRING name;
	OBJECT_ATTRIBUTES attributes = { .Length = sizeof(attributes), .ObjectName = &name };
	NTSTATUS status;
	HANDLE file;

	swprintf(path, ARRAYSIZE(path), L"\\??\\unix\\proc\\%d\\fd\\%d", relay->pid, remote);
	RtlInitUnicodeString(&name, path);
	status = NtOpenFile(&file, access | SYNCHRONIZE, &attributes, &(IO_STATUS_BLOCK){ .Information = 0 }, SHARE_ALL,
			    FILE_SYNCHRONOUS_IO_NONALERT);
	SetLastError(RtlNtStatusToDosError(status));
	return status ? NULL : file;
}

static void line_close(const struct line *line)
{
	if (line->requests)
		CloseHandle(line->requests);
	if (line->answers)
		CloseHandle(line->answers);
}

static int line_open(const struct oz_relay *relay, struct line *line, int requests, int answers)
{
	int ret;

	line->requests = oz_relay_open(relay, requests, GENERIC_WRITE);
	line->answers = line->requests ? oz_relay_open(relay, answers, GENERIC_READ) : NULL;
	ret = line->answers ? 0 : oz_win32_error();
	if (ret)
		line_close(line);
	return ret;
}

static bool write_all(HANDLE pipe, const void *bytes, DWORD size)
{
	DWORD done;

	return !size || (WriteFile(pipe, bytes, size, &done, NULL) && done == size);
}

static bool read_all(HANDLE pipe, void *bytes, DWORD size)
{
	for (DWORD done; size; size -= done, bytes = (char *)bytes + done) {
		if (!ReadFile(pipe, bytes, size, &done, NULL) || !done)
			return false;
	}
	return true;
}

static int call_on(struct oz_relay *relay, const struct line *line, struct oz_relay_exchange *exchange)
{
	struct oz_relay_message *message = &exchange->message;

	if (!write_all(line->requests, message, sizeof(*message)) ||
	    !write_all(line->requests, exchange->request, message->size) ||
	    !read_all(line->answers, message, sizeof(*message)) || message->size > exchange->room ||
	    !read_all(line->answers, exchange->answer, message->size)) {
		relay->is_dead = true;
		return -EHOSTDOWN;
	}
	return oz_os_error_from_linux(message->code);
}

static int call_on_first(struct oz_relay *relay, struct oz_relay_exchange *exchange)
{
	int ret;

	oz_os_mutex_lock(&relay->first_lock);
	ret = call_on(relay, &relay->first, exchange);
	oz_os_mutex_unlock(&relay->first_lock);
	return ret;
}

/* NULL if there is none, and no other can be had. */
static struct line *take_line(struct oz_relay *relay)
{
	struct oz_relay_exchange open = { .message.code = OZ_RELAY_OPEN_LINE };
	struct line *line;

	oz_os_mutex_lock(&relay->idle_lock);
	line = relay->idle;
	if (line)
		relay->idle = line->next;
	oz_os_mutex_unlock(&relay->idle_lock);
	if (line)
		return line;

	line = malloc(sizeof(*line));
	if (line && !call_on_first(relay, &open) &&
	    !line_open(relay, line, (int)open.message.numbers[0], (int)open.message.numbers[1]))
		return line;
	free(line);
	return NULL;
}

/* Returns the relay's result, or -EHOSTDOWN once it has gone. */
int oz_relay_call(struct oz_relay *relay, struct oz_relay_exchange *exchange)
{
	struct line *line;
	int ret;

	if (!relay)
		return -EBADF;
	if (relay->is_dead)
		return -EHOSTDOWN;
	line = take_line(relay);
	/* A sleep holds the first line up for a while, which is better than failing. */
	if (!line)
		return call_on_first(relay, exchange);

	ret = call_on(relay, line, exchange);
	oz_os_mutex_lock(&relay->idle_lock);
	line->next = relay->idle;
	relay->idle = line;
	oz_os_mutex_unlock(&relay->idle_lock);
	return ret;
}

/* A call that has no bytes, and whose answer is only its result. */
int oz_relay_ask(struct oz_relay *relay, enum oz_relay_call call, int64_t first, int64_t second, int64_t third)
{
	struct oz_relay_exchange exchange = { .message = { (int32_t)call, 0, { first, second, third } } };

	return oz_relay_call(relay, &exchange);
}

/* Make the relay that has sent @greeting the latest. @directory is OBJZONE_DIR, or empty. */
int oz_relay_add(const struct oz_relay_greeting *greeting, const char *directory)
{
	struct oz_relay_exchange set = { { OZ_RELAY_SET_DIRECTORY, (uint32_t)strlen(directory), { 0 } }, directory, NULL, 0 };
	struct oz_relay *relay = calloc(1, sizeof(*relay));
	int ret;

	if (!relay)
		return -ENOMEM;
	relay->pid = greeting->pid;
	relay->earlier = latest;
	ret = line_open(relay, &relay->first, greeting->requests, greeting->answers);
	if (ret) {
		free(relay);
		return ret;
	}
	ret = call_on_first(relay, &set);
	relay->is_dead = ret;
	latest = relay;
	return ret;
}

/* The DLL is being unloaded, so no line is in use. */
void oz_relays_end(void)
{
	for (struct oz_relay *relay; (relay = latest); free(relay)) {
		latest = relay->earlier;
		line_close(&relay->first);
		for (struct line *line; (line = relay->idle); free(line)) {
			relay->idle = line->next;
			line_close(line);
		}
	}
}
