// SPDX-License-Identifier: MIT
/* Having the relay start a Linux program that inherits a zone. */
#include "os/windows/win32.h"

/* How often a wait asks whether it has been interrupted. */
#define SLICE_MS 100

/* Returns the new size, which is negative once anything has failed. */
static int append(char *bytes, int size, const char *text)
{
	if (size < 0)
		return size;
	if (strlen(text) >= OZ_RELAY_MOST_BYTES - (size_t)size)
		return -E2BIG;
	return (int)(stpcpy(bytes + size, text) + 1 - bytes);
}

/* A bare name is looked for as Windows would, and is otherwise left for Linux's PATH. */
static char *find_program(const wchar_t *name)
{
	wchar_t found[MAX_PATH];
	DWORD length;

	if (wcspbrk(name, L"/\\:"))
		return oz_path_to_linux(name);
	length = SearchPathW(NULL, name, NULL, MAX_PATH, found, NULL);
	return length && length < MAX_PATH && !oz_path_is_directory(found) ? oz_path_to_linux(found) : oz_path_narrow(name);
}

static int append_translated(char *bytes, int size, const char *text, char *(*translate)(const wchar_t *))
{
	wchar_t *wide = oz_path_widen(text);
	char *translated = wide ? translate(wide) : NULL;

	size = translated ? append(bytes, size, translated) : oz_win32_error();
	free(translated);
	free(wide);
	return size;
}

static int pack_command(char *bytes, const char *const argv[])
{
	const char *extension = strrchr(argv[0], '.');
	int size;

	if (extension && !_stricmp(extension, ".exe"))
		return -ENOTSUP;
	size = append_translated(bytes, 0, ".", oz_path_to_linux);
	for (size_t i = 0; argv[i]; i++)
		size = append_translated(bytes, size, argv[i], i ? oz_path_narrow : find_program);
	return size;
}

int oz_os_child_start(struct oz_os_child *child, const char *const argv[], int zone_fd, uint32_t parent)
{
	const struct oz_descriptor *zone = oz_descriptor_at(zone_fd);
	char *bytes = malloc(OZ_RELAY_MOST_BYTES);
	int ret = bytes ? pack_command(bytes, argv) : -ENOMEM;
	struct oz_relay_exchange start = { { OZ_RELAY_CHILD_START, (uint32_t)ret, { zone->remote, parent } }, bytes, NULL, 0 };

	if (ret >= 0)
		ret = oz_relay_call(zone->relay, &start);
	free(bytes);
	if (!ret)
		*child = (struct oz_os_child){ (int32_t)start.message.numbers[1], zone->relay, start.message.numbers[0], "" };
	return ret;
}

long oz_os_child_receive(struct oz_os_child *child, void *report, size_t size, int timeout_ms,
			 bool (*is_interrupted)(void))
{
	for (;;) {
		int slice = timeout_ms < 0 ? SLICE_MS : MIN(timeout_ms, SLICE_MS);
		int length = oz_relay_call(child->relay, &(struct oz_relay_exchange){
			{ OZ_RELAY_CHILD_RECEIVE, 0, { child->remote, (int64_t)size, slice } }, NULL, report, size });

		if (length != -ETIMEDOUT)
			return MAX(length, 0);
		if (timeout_ms >= 0 && !(timeout_ms -= slice))
			return -ETIMEDOUT;
		if (is_interrupted())
			return -EINTR;
	}
}

bool oz_os_child_kill_descendant(const struct oz_os_child *child, int32_t pid)
{
	return oz_relay_ask(child->relay, OZ_RELAY_CHILD_KILL_DESCENDANT, child->remote, pid, 0) > 0;
}

int oz_os_child_kill(struct oz_os_child *child, struct oz_os_exit *exit)
{
	struct oz_relay_exchange kill = {
		{ OZ_RELAY_CHILD_KILL, 0, { child->remote } }, NULL, child->signal_name, sizeof(child->signal_name)
	};
	int ret = oz_relay_call(child->relay, &kill);

	child->pid = 0;
	*exit = (struct oz_os_exit){ (int)kill.message.numbers[0], (int)kill.message.numbers[1], child->signal_name };
	return ret;
}

void oz_os_child_release(struct oz_os_child *child)
{
	oz_relay_ask(child->relay, OZ_RELAY_CHILD_RELEASE, child->remote, 0, 0);
}
