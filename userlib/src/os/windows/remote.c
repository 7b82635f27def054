// SPDX-License-Identifier: MIT
/* Sockets to keepers, their directory and their files, all of which the relay has. */
#include "os/windows/win32.h"

static int call_about(int fd, struct oz_relay_exchange *exchange)
{
	exchange->message.numbers[0] = oz_descriptor_at(fd)->remote;
	return oz_relay_call(oz_descriptor_at(fd)->relay, exchange);
}

static int ask_about(int fd, enum oz_relay_call call)
{
	return call_about(fd, &(struct oz_relay_exchange){ .message.code = (int32_t)call });
}

/* The number of @other in the relay that has @fd. To a later relay, a dead one's descriptors are bad. */
static int remote_beside(int fd, int other)
{
	if (other < 0)
		return other;
	return oz_descriptor_at(other)->relay == oz_descriptor_at(fd)->relay ? oz_descriptor_at(other)->remote : INT_MAX;
}

int oz_os_find_hole(int fd, uint32_t *offset, uint32_t *length)
{
	struct oz_relay_exchange find = { .message = { OZ_RELAY_FIND_HOLE, 0, { 0, *offset, *length } } };
	int ret = call_about(fd, &find);

	*offset = (uint32_t)find.message.numbers[0];
	*length = (uint32_t)find.message.numbers[1];
	return ret;
}

int oz_os_channel_create(int *their_end)
{
	struct oz_relay_exchange create = { .message = { OZ_RELAY_CHANNEL_CREATE, 0, { !!their_end } } };
	struct oz_relay *relay = oz_relay_latest();
	int remote = oz_relay_call(relay, &create), fd = oz_descriptor_add(NULL, relay, remote);

	if (remote < 0 || !their_end)
		return fd;
	*their_end = oz_descriptor_add(NULL, relay, (int)create.message.numbers[0]);
	if (fd >= 0 && *their_end >= 0)
		return fd;
	oz_os_close(fd);
	oz_os_close(*their_end);
	*their_end = -1;
	return -EMFILE;
}

int oz_os_channel_connect(int fd, int directory, const char *file)
{
	return call_about(fd, &(struct oz_relay_exchange){
		{ OZ_RELAY_CHANNEL_CONNECT, (uint32_t)strlen(file), { 0, remote_beside(fd, directory) } }, file, NULL, 0 });
}

bool oz_os_is_channel(int fd)
{
	return oz_descriptor_at(fd)->relay;
}

static int ring_lifeline(const struct oz_descriptor *channel)
{
	return channel->file && WriteFile(channel->file, "", 1, &(DWORD){ 0 }, NULL) ? 0 : -EHOSTDOWN;
}

/*
 * The first write makes Wine open the pipe in this very process, and not only in its server. So
 * the pipe lasts until no thread can run, even after TerminateProcess().
 */
static int take_lifeline(struct oz_descriptor *channel, int remote)
{
	int ret;

	channel->file = oz_relay_open(channel->relay, remote, GENERIC_WRITE);
	ret = channel->file ? ring_lifeline(channel) : oz_win32_error();
	oz_relay_ask(channel->relay, OZ_RELAY_CLOSE, remote, 0, 0);
	return ret;
}

int oz_os_channel_send(int fd, const void *bytes, size_t size, int passed)
{
	int ret = call_about(fd, &(struct oz_relay_exchange){
		{ OZ_RELAY_CHANNEL_SEND, (uint32_t)size, { 0, remote_beside(fd, passed) } }, bytes, NULL, 0 });

	return passed == OZ_OS_LIFELINE && ret >= 0 ? take_lifeline(oz_descriptor_at(fd), ret) : ret;
}

int oz_os_channel_await(int fd, int timeout_ms)
{
	return call_about(fd, &(struct oz_relay_exchange){ .message = { OZ_RELAY_CHANNEL_AWAIT, 0, { 0, timeout_ms } } });
}

/* Only plain files are passed. This process opens each for itself, so it stays if the relay dies. */
static int take_passed(struct oz_relay *relay, int remote)
{
	int fd = oz_descriptor_add(NULL, relay, remote);
	struct oz_descriptor *entry = oz_descriptor_at(fd);

	if (fd < 0)
		return fd;
	entry->file = oz_relay_open(relay, remote, GENERIC_READ | GENERIC_WRITE);
	entry->section = entry->file ? CreateFileMappingW(entry->file, NULL, PAGE_READWRITE, 0, 0, NULL) : NULL;
	if (entry->section)
		return fd;
	oz_os_close(fd);
	return -1;
}

long oz_os_channel_receive(int fd, void *bytes, size_t size, int *passed)
{
	struct oz_relay_exchange receive = { { OZ_RELAY_CHANNEL_RECEIVE, 0, { 0, (int64_t)size, !!passed } }, NULL, bytes, size };
	int length = call_about(fd, &receive);

	for (int i = 0; passed && i < OZ_OS_MOST_PASSED; i++)
		passed[i] = length > 0 ? take_passed(oz_descriptor_at(fd)->relay, (int)receive.message.numbers[i]) : -1;
	return length;
}

/* The relay's death must not pass for the keeper's, or a save would read a ledger that is still changing. */
int oz_os_channel_ring(int fd)
{
	const struct oz_descriptor *channel = oz_descriptor_at(fd);
	int ret = ask_about(fd, OZ_RELAY_CHANNEL_RING);

	return oz_relay_is_dead(channel->relay) ? ring_lifeline(channel) : ret;
}

bool oz_os_channel_is_down(int fd)
{
	const struct oz_descriptor *channel = oz_descriptor_at(fd);
	int ret = ask_about(fd, OZ_RELAY_CHANNEL_IS_DOWN);

	return oz_relay_is_dead(channel->relay) ? ring_lifeline(channel) : ret;
}

int oz_os_directory_open(char path[OZ_OS_PATH_SIZE], bool may_create)
{
	struct oz_relay_exchange open = { { OZ_RELAY_DIRECTORY_OPEN, 0, { may_create } }, NULL, path, OZ_OS_PATH_SIZE };
	struct oz_relay *relay = oz_relay_latest();

	*path = '\0';
	return oz_descriptor_add(NULL, relay, oz_relay_call(relay, &open));
}

int oz_os_directory_visit(int directory, int (*visit)(const char *file, void *arg), void *arg)
{
	char *files = malloc(OZ_RELAY_MOST_BYTES);
	struct oz_relay_exchange list = { { OZ_RELAY_DIRECTORY_LIST, 0, { 0 } }, NULL, files, OZ_RELAY_MOST_BYTES };
	int ret = files ? call_about(directory, &list) : -ENOMEM;

	for (const char *file = files; !ret && file < files + list.message.size; file += strlen(file) + 1)
		ret = visit(file, arg);
	free(files);
	return ret;
}

/* The relay is that program, and starts another of itself. */
int oz_os_keeper_find(char path[OZ_OS_PATH_SIZE], char **places)
{
	*places = NULL;
	snprintf(path, OZ_OS_PATH_SIZE, "objzone-keeper");
	return 0;
}

int oz_os_keeper_start(const char *path, int channel)
{
	(void)path;
	return ask_about(channel, OZ_RELAY_KEEPER_START);
}

bool oz_os_module_has_zone(const char *name)
{
	return oz_relay_call(oz_relay_latest(), &(struct oz_relay_exchange){
		{ OZ_RELAY_MODULE_HAS_ZONE, (uint32_t)strlen(name), { 0 } }, name, NULL, 0 }) > 0;
}
