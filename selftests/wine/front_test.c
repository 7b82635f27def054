// SPDX-License-Identifier: GPL-2.0
/* A Windows front that shares a zone with a 64-bit Linux host. */
#include <objzone/native.h>
#include <objzone/plugin.h>

#include "front.h"

#define MiB (1U << 20)

static struct oz_zone *private_zone(void)
{
	struct oz_zone *zone = oz_open(NULL, 16 * MiB, OZ_PRIVATE);

	MUST(zone);
	return zone;
}

static struct oz_stat stat_of(struct oz_zone *zone)
{
	struct oz_stat stat;

	MUST(!oz_stat(zone, &stat));
	return stat;
}

static oz_handle build_ship(struct oz_zone *zone)
{
	oz_handle object = oz_type_alloc(zone, ship_type(zone), 0);
	struct ship *ship = oz_ptr(zone, object);

	MUST(ship && !oz_text_set(zone, &ship->name, "Sj\xc3\xb6h\xc3\xa4st", 9) && !oz_name_publish(zone, "ship", object));
	for (int32_t i = 0; i < CREW; i++)
		MUST(oz_list_append(zone, &ship->crew, &i, sizeof(i)));
	MUST(oz_map_put(zone, &ship->cargo, "rum", 3, &(int32_t){ 7 }, sizeof(int32_t)));
	ship->gold = 1LL << 40;
	return object;
}

static void typed_objects_and_containers_are_shared(void)
{
	struct oz_zone *zone = private_zone();
	struct host host = launch(zone, "64");
	oz_handle object = build_ship(zone);
	struct ship *ship = oz_ptr(zone, object);
	struct oz_map_entry entry;

	MUST(oz_backend(zone) == OZ_KEEPER && host.client.width == 64);
	MUST(ask(host, OP_CHECK_SHIP, object, 0, 0) == 1);
	MUST(oz_map_get(zone, &ship->cargo, "tea", 3, &entry) == 1 && *(int32_t *)entry.value == 9);
	MUST(!oz_check(zone));
}

static void a_zone_at_an_address_is_rewound_for_both_systems(void)
{
	struct oz_zone *zone = oz_open_at(NULL, 48 * MiB, OZ_PRIVATE, 0x60000000), *copy;
	oz_handle object;
	struct host host;
	uint64_t sums[2];

	MUST(zone && (uintptr_t)oz_ptr(zone, 1) == 0x60000000 && !((uintptr_t)oz_memalign(zone, 0x10000, 1) & 0xffff));
	MUST_FAIL(!oz_open_at(NULL, MiB, OZ_LOCAL, 0x60000000), EADDRINUSE, "another zone");
	MUST_FAIL(!oz_open_at(NULL, MiB, OZ_LOCAL, (uintptr_t)GetModuleHandle(NULL)), EADDRINUSE, "in the way");
	host = launch(zone, "64");
	object = build_ship(zone);
	copy = oz_snapshot(zone);
	MUST(copy && !oz_checksum(zone, 0, &sums[0]) && !oz_free(zone, object));
	MUST(!oz_restore(zone, copy, 0, 5000) && !oz_checksum(zone, 0, &sums[1]) && sums[0] == sums[1]);
	MUST(ask(host, OP_CHECK_SHIP, object, 0, 0) == 1 && !oz_check(zone));
}

static void blocks_of_every_length_are_found_and_freed(void)
{
	struct oz_zone *zone = private_zone();
	oz_arena arena = oz_arena_create(zone, 0);
	struct oz_block_info block;

	for (uint32_t size = 1; size < MiB; size += size / 8 + 1) {
		oz_handle object = oz_alloc(zone, size, OZ_ZERO | OZ_OWNED);
		char *bytes = oz_ptr(zone, object);

		MUST(bytes && !bytes[0] && !bytes[size / 2] && !bytes[size - 1]);
		MUST(oz_owner_of(zone, object) == (int32_t)oz_client_id(zone) && oz_size_of(zone, object) == size);
		MUST(!oz_block_at(zone, object + size - 1, &block) && block.object == object);
		memset(bytes, 0xff, size);
		MUST(!oz_free(zone, object) && oz_free(zone, object) && oz_arena_alloc(zone, arena, size / 8 + 1, 0));
	}
	MUST(!oz_arena_free(zone, arena) && !stat_of(zone).objects && !oz_check(zone));
	MUST_FAIL(!oz_alloc(zone, 17 * MiB, 0), EFBIG, "17825792");
}

static int is_listed(const struct oz_zone_info *info, void *name)
{
	return !strcmp(info->name, name) && info->reason == OZ_REASON_WINDOWS && info->flags & OZ_KEEP;
}

static void named_zones_are_kept_listed_and_removed(void)
{
	struct oz_zone *zone;
	oz_handle object;

	SetEnvironmentVariableA("OBJZONE_BACKEND", NULL);
	zone = oz_open("h\xc3\xa4mn", MiB, OZ_CREATE | OZ_KEEP);
	object = zone ? oz_alloc(zone, 8, 0) : 0;
	MUST(object && !oz_name_publish(zone, "buoy", object));
	oz_close(zone);
	MUST(oz_zone_foreach(is_listed, "h\xc3\xa4mn") == 1);
	zone = oz_open("h\xc3\xa4mn", 0, OZ_RDONLY);
	MUST(zone && oz_name_find(zone, "buoy") == object);
	MUST_FAIL(!oz_alloc(zone, 8, 0), EROFS, "read-only");
	MUST_FAIL(!oz_open("h\xc3\xa4mn", 0, OZ_CREATE | OZ_EXCL), EEXIST, "exists");
	MUST(!oz_remove("h\xc3\xa4mn"));
	MUST_FAIL(!oz_open("h\xc3\xa4mn", 0, 0), ENOENT, "no zone");
}

static void many_zones_come_and_go(void)
{
	/* More address space than a 32-bit process has, so a leak would show. */
	for (int i = 0; i < 40; i++) {
		struct oz_zone *zone = oz_open(NULL, 128 * MiB, OZ_PRIVATE);

		MUST(zone && oz_alloc(zone, 24, 0));
		oz_close(zone);
	}
}

static struct oz_zone *shared_zone;

static DWORD WINAPI count_in_thread(void *ship)
{
	count_under_mutex(shared_zone, ship, 2000);
	return 0;
}

static void mutexes_and_events_work_across_threads_and_systems(void)
{
	struct host host = launch(shared_zone = private_zone(), "64");
	oz_handle object = oz_type_alloc(shared_zone, ship_type(shared_zone), 0);
	struct ship *ship = oz_ptr(shared_zone, object);
	HANDLE threads[4];

	MUST_FAIL(oz_event_wait(shared_zone, &ship->event, 30), ETIMEDOUT, "");
	MUST(!oz_mutex_lock(shared_zone, &ship->mutex, 0));
	ask(host, OP_COUNT, object, 2000, 0);
	for (int i = 0; i < 4; i++)
		threads[i] = CreateThread(NULL, 0, count_in_thread, ship, 0, NULL);
	Sleep(50);
	MUST(!ship->gold && !oz_mutex_unlock(shared_zone, &ship->mutex));
	MUST(!oz_event_wait(shared_zone, &ship->event, PATIENCE_MS) && !WaitForMultipleObjects(4, threads, TRUE, PATIENCE_MS));
	MUST(ship->gold == 5 * 2000);
}

static volatile LONG should_stop;

static DWORD WINAPI count_until_stopped(void *ship)
{
	while (!should_stop)
		count_under_mutex(shared_zone, ship, 100);
	return 0;
}

static DWORD WINAPI fail_to_save(void *unused)
{
	(void)unused;
	MUST_FAIL(oz_save(shared_zone, "C:\\paused.ozs"), EAGAIN, "holds the mutex");
	return 0;
}

static void a_save_pauses_threads_of_both_systems(void)
{
	const struct oz_save_options options = { .label = "at sea", .label_size = 7 };
	struct ship *ship;
	oz_handle object;
	char label[7];
	HANDLE thread;

	shared_zone = private_zone();
	object = build_ship(shared_zone);
	ship = oz_ptr(shared_zone, object);
	MUST(!oz_mutex_lock(shared_zone, &ship->mutex, 0));
	MUST(!WaitForSingleObject(CreateThread(NULL, 0, fail_to_save, NULL, 0, NULL), PATIENCE_MS));
	MUST(!oz_mutex_unlock(shared_zone, &ship->mutex));

	ask(launch(shared_zone, "64"), OP_COUNT, object, INT32_MAX, 0);
	thread = CreateThread(NULL, 0, count_until_stopped, ship, 0, NULL);
	for (int round = 0; round < 50; round++) {
		struct oz_zone *saved;

		MUST(!oz_save_with(shared_zone, "C:\\paused.ozs", &options));
		saved = oz_save_open("C:\\paused.ozs");
		ship = saved ? oz_ptr(saved, object) : NULL;
		MUST(ship && !ship->flag && !ship->mutex.word);
		oz_close(saved);
	}
	should_stop = true;
	MUST(!WaitForSingleObject(thread, PATIENCE_MS));
	MUST(oz_save_label("C:\\paused.ozs", label, sizeof(label)) == 7 && !strcmp(label, "at sea"));
}

static void transactions_commit_and_abort(void)
{
	struct oz_zone *zone = private_zone();
	struct ship *ship = oz_ptr(zone, build_ship(zone));

	for (int commits = 0; commits < 2; commits++) {
		struct oz_tx *tx = oz_tx_begin(zone, &ship->lock, 0);

		MUST(tx && !oz_tx_touch(tx, &ship->gold, sizeof(ship->gold)) && oz_map_remove(zone, &ship->cargo, "rum", 3) >= 0);
		ship->gold = 5;
		if (commits)
			MUST(!oz_tx_commit(tx));
		else
			oz_tx_abort(tx);
		MUST(oz_map_count(zone, &ship->cargo) == !commits && (ship->gold == 5) == commits);
	}
}

static int note_event(const struct oz_peer_event *event, void *kinds)
{
	*(unsigned int *)kinds |= 1U << event->kind;
	return 0;
}

static void calls_proxies_and_peer_events_work(void)
{
	struct oz_zone *zone = private_zone();
	int started = oz_peer_fd(zone);
	struct host host = launch(zone, "64");
	struct gauge *gauge = oz_ptr(zone, oz_alloc(zone, sizeof(*gauge), OZ_ZERO));
	struct oz_message message = message_with(OP_ADD_ONE, (struct numbers){ 41, 0 });
	oz_call_id call = oz_call_post(host.port, &message, 0);
	unsigned int kinds = 0;
	int32_t shown;

	MUST(started >= 0 && call);
	while (kinds != (1U << OZ_PEER_JOINED | 1U << OZ_PEER_LEFT | 1U << OZ_PEER_REPLY))
		MUST(!oz_peer_dispatch(zone, note_event, &kinds));
	MUST(!oz_call_collect(host.port, call, &message, 0) && numbers_in(&message).first == 42);

	gauge->input = 21;
	oz_proxy_mark(&gauge->proxy);
	MUST(!oz_proxy_read(host.port, &gauge->proxy, &shown, sizeof(shown), PATIENCE_MS) && shown == 42);
	gauge->input = -1;
	oz_proxy_mark(&gauge->proxy);
	MUST_FAIL(oz_proxy_read(host.port, &gauge->proxy, &shown, sizeof(shown), PATIENCE_MS), EOVERFLOW, "too large");
}

static int fail(const union oz_value *args, union oz_value *result, void *arg)
{
	(void)result;
	(void)arg;
	oz_errno = errors[args[0].i32];
	return -1;
}

static DWORD WINAPI serve_links(void *zone)
{
	while (!oz_link_serve(zone, -1))
		;
	return 0;
}

static void errors_mean_the_same_on_both_sides(void)
{
	struct oz_zone *zone = private_zone();
	struct host host = launch(zone, "64");
	union oz_value result;

	MUST(!oz_link_export(zone, "front.fail", "void(i32)", fail, NULL) && CreateThread(NULL, 0, serve_links, zone, 0, NULL));
	for (int32_t i = 0; i < ERRORS; i++) {
		MUST_FAIL(oz_link_call(zone, oz_link_find(zone, "host.fail"), &(union oz_value){ .i32 = i }, 1, &result,
				       PATIENCE_MS), errors[i], "as asked");
		MUST(ask(host, OP_CALL_BACK, 0, i, 0) == 1);
	}
	MUST(!oz_link_call(zone, oz_link_find(zone, "host.greet"), &(union oz_value){ .string = "you" }, 1, &result, PATIENCE_MS));
	MUST(!strcmp(result.new_string, "ahoy, you"));
	oz_string_free(result.new_string);
}

static void a_view_reaches_all_of_the_largest_zone(void)
{
	const uint32_t size = 0xffff0000, length = 60 * MiB;
	struct oz_zone *zone = oz_view_open("world", size, OZ_CREATE, 4 * MiB);
	oz_handle objects[68];
	struct oz_view_stat stat;
	struct oz_pin pin;

	MUST(zone);
	for (uint32_t i = 0; i < 68; i++) {
		objects[i] = oz_alloc(zone, length, 0);
		MUST(objects[i] && memcpy(oz_pin(zone, objects[i] + length - 4, 4, &pin), &i, 4));
		oz_unpin(&pin);
	}
	for (uint32_t seen, i = 0; i < 68; i++)
		MUST(!oz_read(zone, objects[i] + length - 4, &seen, 4) && seen == i);
	MUST(!oz_view_stat(zone, &stat) && stat.evictions && stat.peak_bytes <= 4 * MiB);
	MUST(stat_of(zone).resident_bytes < 4 * MiB);
	if (sizeof(void *) == 4)
		MUST_FAIL(!oz_open("world", 0, 0), ENOMEM, "open it as a view");
}

/* Swedish, in UTF-8 and in Windows-1252. */
#define FOLDER		"C:\\Mina spel \xc3\xa5\xc3\xa4\xc3\xb6"
#define ANSI_FOLDER	"C:\\Mina spel \xe5\xe4\xf6"
#define WIDE_FOLDER	L"C:\\Mina spel \xe5\xe4\xf6"

static void saves_take_windows_paths(void)
{
	struct oz_zone *loaded, *zone = private_zone();
	oz_handle object = build_ship(zone);
	WIN32_FIND_DATAW found;
	HANDLE file;

	CreateDirectoryW(WIDE_FOLDER, NULL);
	file = CreateFileW(WIDE_FOLDER L"\\\x57ce 1.ozs.objzone-0.tmp", GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
	MUST(CloseHandle(file) && oz_alloc(zone, 8 * MiB, 0));
	MUST(!oz_save(zone, FOLDER "\\\xe5\x9f\x8e 1.ozs") && !oz_save(oz_snapshot(zone), FOLDER "/\xe5\x9f\x8e 1.ozs"));
	MUST(stat_of(zone).resident_bytes < MiB);
	loaded = oz_load(FOLDER "\\\xe5\x9f\x8e 1.ozs", "loaded", 0);
	MUST(ask(launch(loaded, "64"), OP_CHECK_SHIP, object, 0, 0) == 1);
	MUST(!oz_save(zone, ANSI_FOLDER "\\old.ozs") && oz_load(FOLDER "\\OLD.OZS", NULL, OZ_PRIVATE | OZ_RDONLY));
	MUST(SetCurrentDirectoryW(WIDE_FOLDER) && oz_name_find(oz_save_open("old.ozs"), "ship") == object);

	file = CreateFileW(L"old.ozs", GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
	MUST_FAIL(oz_save(zone, "old.ozs"), EACCES, "is open");
	MUST(CloseHandle(file) && oz_save_open("old.ozs"));
	MUST(FindFirstFileW(L"*.tmp", &found) == INVALID_HANDLE_VALUE);
	MUST_FAIL(oz_save(zone, "Q:\\x.ozs"), ENOENT, "directory does not exist");
	MUST_FAIL(oz_save(zone, FOLDER), EISDIR, "names no file");
	MUST_FAIL(oz_save(zone, "aux.ozs"), EINVAL, "device");
	MUST_FAIL(!oz_load("nul.ozs", NULL, OZ_PRIVATE), ENOENT, "nul.ozs");
	MUST_FAIL(oz_save(zone, "what?.ozs"), EINVAL, "a character that Windows forbids");
	MUST_FAIL(oz_save(zone, "typed.ozs\n"), EINVAL, "a character that Windows forbids");
	MUST_FAIL(oz_save(zone, memset((char[257]){ 0 }, 'n', 256)), ENAMETOOLONG, "255");
	MUST(SetFileAttributesW(L"old.ozs", FILE_ATTRIBUTE_READONLY));
	MUST_FAIL(oz_save(zone, "old.ozs"), EACCES, "read-only");
	MUST(SetFileAttributesW(L"old.ozs", FILE_ATTRIBUTE_NORMAL));
	MUST_FAIL(oz_save(zone, ""), ENOENT, "names no file");
	MUST_FAIL(!oz_load("none.ozs", NULL, OZ_PRIVATE), ENOENT, "none.ozs");
	MUST_FAIL(!oz_load(FOLDER, NULL, OZ_PRIVATE), EISDIR, "Mina spel");
}

static void a_save_takes_a_long_path(void)
{
	char path[512] = "C:\\";

	memset(path + 3, 'd', 200);
	CreateDirectoryA(path, NULL);
	path[203] = '\\';
	memset(path + 204, 'f', 255);
	MUST(!oz_save(private_zone(), path) && oz_save_open(path));
}

static DWORD WINAPI save_often(void *zone)
{
	for (int i = 0; i < 20; i++)
		MUST(!oz_save(zone, "C:\\often.ozs"));
	return 0;
}

static void saves_to_one_path_do_not_fail_each_other(void)
{
	HANDLE threads[3];

	for (int i = 0; i < 3; i++)
		threads[i] = CreateThread(NULL, 0, save_often, private_zone(), 0, NULL);
	MUST(!WaitForMultipleObjects(3, threads, TRUE, PATIENCE_MS) && oz_save_open("C:\\often.ozs"));
}

static void replace_the_new_file(uint64_t done, uint64_t total, void *host)
{
	(void)done;
	(void)total;
	ask(*(struct host *)host, OP_REPLACE_TEMPORARY, 0, 0, 0);
}

static void a_save_whose_new_file_is_replaced_leaves_the_old(void)
{
	struct oz_zone *zone = private_zone();
	struct host host = launch(private_zone(), "64");

	MUST(build_ship(zone) && !oz_save(zone, "raced.ozs"));
	oz_progress_watch(replace_the_new_file, &host);
	MUST_FAIL(oz_save(zone, "raced.ozs"), ENOENT, "another program");
	oz_progress_watch(NULL, NULL);
	MUST(oz_save_open("raced.ozs"));
}

static void saves_of_linux_load(void)
{
	static const char *const names[] = { "v1", "v1-layers", "v1-containers", "v1-log", "v2" };

	for (size_t i = 0; i < ARRAYSIZE(names); i++) {
		struct oz_zone *zone;
		char path[32];

		snprintf(path, sizeof(path), "saves\\%s.ozs", names[i]);
		zone = oz_load(path, NULL, OZ_PRIVATE);
		MUST(zone && !oz_check(zone) && stat_of(zone).objects == stat_of(oz_save_open(path)).objects);
	}
}

static int launch_with(struct oz_zone *zone, const char *program, const char *mode, int timeout_ms)
{
	return oz_host_launch(zone, (const char *[]){ program, mode, "a \"b\" \xc3\xa5", "", NULL }, timeout_ms,
			      &(struct oz_client_info){ 0 });
}

static void a_launch_takes_windows_paths_and_says_why_it_fails(void)
{
	struct oz_zone *zone = private_zone();

	MUST_FAIL(launch_with(zone, "64\\selftests\\wine\\HOST", "crash", -1), EHOSTDOWN, "signal 9 (Killed)");
	MUST_FAIL(launch_with(zone, host_path("64"), "hang", 250), ETIMEDOUT, "250 ms");
	MUST_FAIL(launch_with(zone, "false", NULL, -1), EHOSTDOWN, "status 1");
	MUST_FAIL(launch_with(zone, "C:\\no such\\host", NULL, -1), ENOENT, "no such");
	MUST_FAIL(launch_with(zone, "C:\\windows\\notepad.EXE", NULL, -1), ENOTSUP, "Linux program");
	MUST(SetCurrentDirectoryA("64\\selftests\\wine"));
	MUST_FAIL(launch_with(zone, "host", "crash", -1), EHOSTDOWN, "signal 9");
	CreateDirectoryW(WIDE_FOLDER, NULL);
	MUST(SetCurrentDirectoryW(WIDE_FOLDER));
	MUST_FAIL(launch_with(zone, host_path("32"), "refuse", -1), EHOSTDOWN,
		  "[a \"b\" \xc3\xa5] [] in /Mina spel \xc3\xa5\xc3\xa4\xc3\xb6");
}

static void a_call_fails_when_the_host_dies_and_another_can_start(void)
{
	struct oz_zone *zone = private_zone();
	struct host host = launch(zone, "64");
	struct oz_message message = message_with(OP_SIGNAL, (struct numbers){ 0, SIGKILL_ON_LINUX });

	MUST_FAIL(oz_call(host.port, &message, &message, -1), ECONNRESET, "died");
	MUST(!oz_peer_wait(zone, host.client.id, PATIENCE_MS));
	MUST(ask(launch(zone, "64"), OP_ADD_ONE, 0, 1, 0) == 2);
}

/* It dies in a transaction, with a mutex, owned objects and full bins. */
static void victim(void)
{
	struct oz_zone *zone = oz_open("harbour", 0, 0);
	struct ship *ship = zone ? oz_ptr(zone, oz_name_find(zone, "ship")) : NULL;
	struct oz_tx *tx = ship ? oz_tx_begin(zone, &ship->lock, 0) : NULL;

	MUST(tx && !oz_tx_touch(tx, &ship->gold, sizeof(ship->gold)) && !oz_mutex_lock(zone, &ship->mutex, 0));
	ship->gold = oz_client_id(zone);
	for (int i = 0; i < 1000; i++)
		MUST(oz_alloc(zone, 100, OZ_OWNED));
	MUST(!oz_event_set(zone, &ship->event));
	for (;;)
		oz_free(zone, oz_alloc(zone, 40, OZ_OWNED));
}

static void terminate_process_gives_everything_back(void)
{
	struct oz_zone *zone = oz_open("harbour", 16 * MiB, OZ_CREATE);
	struct host host = launch(zone, "64");
	oz_handle object = build_ship(zone);
	struct ship *ship = oz_ptr(zone, object);
	uint64_t objects = stat_of(zone).objects;
	HANDLE process = start_self("victim");

	MUST(!oz_event_wait(zone, &ship->event, PATIENCE_MS) && stat_of(zone).objects >= objects + 1000);
	MUST(TerminateProcess(process, 1) && !oz_peer_wait(zone, (uint32_t)ship->gold, PATIENCE_MS));
	MUST(oz_mutex_lock(zone, &ship->mutex, 0) == OZ_HOLDER_DIED && !oz_tx_commit(oz_tx_begin(zone, &ship->lock, 0)));
	MUST(stat_of(zone).objects == objects && ask(host, OP_CHECK_SHIP, object, 0, 0) == 1 && !oz_check(zone));
}

static int find_pid(const struct oz_client_info *client, void *zone)
{
	return client->id == oz_client_id(zone) ? client->pid : 0;
}

static void kill_from(struct host host, int pid)
{
	struct oz_message message = message_with(OP_SIGNAL, (struct numbers){ pid, SIGKILL_ON_LINUX });

	MUST(pid > 0 && !oz_call(host.port, &message, &message, PATIENCE_MS));
	while (is_running(pid))
		Sleep(1);
}

static void without_its_relay_a_front_goes_on(void)
{
	struct oz_zone *again, *zone = oz_open("adrift", 16 * MiB, OZ_CREATE);
	struct host host = launch(zone, "64");
	oz_handle object = build_ship(zone), owned = oz_alloc(zone, 8, OZ_OWNED);
	struct ship *ship = oz_ptr(zone, object);

	kill_from(host, oz_client_foreach(zone, find_pid, zone));
	MUST_FAIL(!oz_name_wait(zone, "new", 20), ETIMEDOUT, "new");
	MUST(ask(host, OP_CHECK_SHIP, object, 0, 0) == 1 && !oz_mutex_lock(zone, &ship->mutex, 0));
	again = oz_open("adrift", 0, 0);
	MUST(again && oz_size_of(again, owned) == 8 && !oz_name_publish(again, "new", oz_alloc(again, MiB, 0)));
	MUST(!oz_save(zone, "C:\\adrift.ozs") && oz_name_find(oz_load("C:\\adrift.ozs", NULL, OZ_PRIVATE), "new"));
	oz_close(zone);
	ship = oz_ptr(again, object);
	MUST(oz_mutex_lock(again, &ship->mutex, 0) == OZ_HOLDER_DIED && oz_size_of(again, owned) < 0);
}

/* In the second half the relay is dead too, so each successor has to find the lifeline. */
static void a_front_does_not_notice_its_keepers_deaths(void)
{
	struct oz_zone *zone = oz_open("sunk", 16 * MiB, OZ_CREATE | OZ_EXACT);
	struct host host = launch(zone, "64"), assassin = launch(private_zone(), "64");
	oz_handle object = build_ship(zone), owned = oz_alloc(zone, 8, OZ_OWNED);
	struct ship *ship = oz_ptr(zone, object);
	int64_t gold = ship->gold;

	for (int kills = 1; kills <= 30; kills++) {
		struct oz_message message = message_with(OP_SIGNAL, (struct numbers){ ask(host, OP_KEEPER_PID, 0, 0, 0), SIGKILL_ON_LINUX });
		oz_handle passing;

		if (kills == 16)
			kill_from(assassin, oz_client_foreach(zone, find_pid, zone));
		MUST(!oz_event_clear(zone, &ship->event) && !ask(host, OP_COUNT, object, 200, 0));
		MUST(!oz_call(host.port, &message, &message, PATIENCE_MS));
		count_under_mutex(zone, ship, 200);
		passing = oz_alloc(zone, 100, 0);
		MUST(passing && !oz_name_publish(zone, "passing", passing) && !oz_free(zone, passing));
		MUST(!oz_event_wait(zone, &ship->event, PATIENCE_MS) && ship->gold == gold + 400 * kills);
	}
	MUST(oz_size_of(zone, owned) == 8 && !oz_check(zone) && !oz_remove("sunk"));
}

static void kill_keeper_and_standby(struct host host, struct host assassin)
{
	int keeper = ask(host, OP_KEEPER_PID, 0, 0, 0), standby = ask(host, OP_STANDBY_PID, 0, keeper, 0);

	MUST(!ask(assassin, OP_SIGNAL, 0, standby, SIGSTOP_ON_LINUX));
	kill_from(assassin, keeper);
	kill_from(assassin, standby);
}

static void without_its_keeper_a_front_can_save(void)
{
	for (int kills_relay = 0; kills_relay < 2; kills_relay++) {
		struct oz_zone *zone = oz_open("sunk", 16 * MiB, OZ_CREATE);
		struct host host = launch(zone, "64"), assassin = launch(private_zone(), "64");
		int relay = oz_client_foreach(zone, find_pid, zone);
		oz_handle object = build_ship(zone);

		kill_keeper_and_standby(host, assassin);
		if (kills_relay)
			kill_from(assassin, relay);
		MUST_FAIL(!oz_name_wait(zone, "never", PATIENCE_MS), EHOSTDOWN, "oz_save()");
		MUST(!oz_save(zone, "C:\\sunk.ozs") && oz_name_find(oz_load("C:\\sunk.ozs", NULL, OZ_PRIVATE), "ship") == object);
		/* It is the relay that holds the name. */
		if (!kills_relay) {
			MUST_FAIL(!oz_open("sunk", 16 * MiB, OZ_CREATE), EHOSTDOWN, "can still save");
			MUST(!oz_remove("sunk"));
		}
		oz_close(zone);
	}
}

static void what_is_left_out_says_so(void)
{
	struct oz_zone *zone = private_zone();

	MUST_FAIL(oz_share(zone, 0) < 0, ENOTSUP, "by name");
	MUST_FAIL(!oz_open_fd(0, 0), ENOTSUP, "by name");
	MUST_FAIL(!oz_view_open_fd(0, 0, MiB), ENOTSUP, "by name");
	MUST_FAIL(oz_save_fd(zone, 1), ENOTSUP, "use oz_save()");
	MUST_FAIL(!oz_load_fd(0, NULL, OZ_PRIVATE), ENOTSUP, "use oz_load()");
	MUST_FAIL(!oz_host_open(0), ENOTSUP, "Linux program");
	MUST_FAIL(oz_core_include(zone), ENOTSUP, "oz_core_include()");
	MUST_FAIL(!oz_plugin_load(zone, "x.dll"), ENOTSUP, "Linux host");
	MUST_FAIL(!oz_open(NULL, 0, OZ_PRIVATE | OZ_MODULE), ENOTSUP, "OZ_MODULE");
}

static void a_keeper_that_cannot_start_is_named(void)
{
	SetEnvironmentVariableA("OBJZONE_KEEPER", "/no/such/keeper");
	MUST_FAIL(!oz_open(NULL, 0, OZ_PRIVATE), ENODEV, "no such file");
	SetEnvironmentVariableA("OBJZONE_KEEPER", "/etc/passwd");
	MUST_FAIL(!oz_open(NULL, 0, OZ_PRIVATE), ENODEV, "not a Linux program");
	SetEnvironmentVariableA("OBJZONE_KEEPER", "64\\objzone-keeper");
	SetEnvironmentVariableW(L"OBJZONE_DIR", L"C:\\zones \xe5");
	MUST(oz_open("here", MiB, OZ_CREATE) && GetFileAttributesW(L"C:\\zones \xe5") != INVALID_FILE_ATTRIBUTES);
}

static void a_relay_of_another_protocol_is_refused(void)
{
	SetEnvironmentVariableA("OBJZONE_KEEPER", "wine\\foreign_relay.sh");
	MUST_FAIL(!oz_open(NULL, 0, OZ_PRIVATE), EPROTO, "foreign_relay.sh' has protocol 7, and this library");
}

static void a_local_zone_needs_no_relay(void)
{
	struct ship *ship;
	HANDLE threads[4];

	SetEnvironmentVariableA("OBJZONE_KEEPER", "/no/such/keeper");
	shared_zone = oz_open(NULL, MiB, OZ_LOCAL);
	MUST(shared_zone && oz_backend(shared_zone) == OZ_LOCAL);
	ship = oz_ptr(shared_zone, oz_name_find_or_create(shared_zone, "ship", ship_type(shared_zone), 0, NULL, NULL));
	MUST_FAIL(oz_event_wait(shared_zone, &ship->event, 30), ETIMEDOUT, "");
	MUST(!oz_mutex_lock(shared_zone, &ship->mutex, 0));
	for (int i = 0; i < 4; i++)
		threads[i] = CreateThread(NULL, 0, count_in_thread, ship, 0, NULL);
	Sleep(50);
	MUST(!ship->gold && !oz_mutex_unlock(shared_zone, &ship->mutex));
	MUST(!WaitForMultipleObjects(4, threads, TRUE, PATIENCE_MS) && !oz_trim(shared_zone));

	MUST(!oz_save(shared_zone, "C:\\local.ozs"));
	shared_zone = oz_load("C:\\local.ozs", NULL, OZ_LOCAL);
	MUST(shared_zone && !oz_check(shared_zone));
	ship = oz_ptr(shared_zone, oz_name_find(shared_zone, "ship"));
	MUST(ship && ship->gold == 4 * 2000);
}

/* The relay gets a device that has one zone. kernel/relay_test.c asks the real one. */
static void a_zone_in_the_module_is_refused_with_the_remedy(void)
{
	SetEnvironmentVariableA("OBJZONE_KEEPER", "wine\\keeper_with_module.sh");
	SetEnvironmentVariableA("OBJZONE_BACKEND", NULL);
	MUST_FAIL(!oz_open("in the module", 0, 0), ENOTSUP, "OBJZONE_BACKEND=keeper");
	MUST_FAIL(!oz_open("in the module", MiB, OZ_CREATE), ENOTSUP, "OZ_KEEPER");
	MUST(oz_open("elsewhere", MiB, OZ_CREATE));
}

int main(int argc, char **argv)
{
	static const struct test tests[] = {
		TEST(typed_objects_and_containers_are_shared),
		TEST(a_zone_at_an_address_is_rewound_for_both_systems),
		TEST(blocks_of_every_length_are_found_and_freed),
		TEST(named_zones_are_kept_listed_and_removed),
		TEST(many_zones_come_and_go),
		TEST(mutexes_and_events_work_across_threads_and_systems),
		TEST(a_save_pauses_threads_of_both_systems),
		TEST(transactions_commit_and_abort),
		TEST(calls_proxies_and_peer_events_work),
		TEST(errors_mean_the_same_on_both_sides),
		TEST(a_view_reaches_all_of_the_largest_zone),
		TEST(saves_take_windows_paths),
		TEST(a_save_takes_a_long_path),
		TEST(saves_to_one_path_do_not_fail_each_other),
		TEST(a_save_whose_new_file_is_replaced_leaves_the_old),
		TEST(saves_of_linux_load),
		TEST(a_launch_takes_windows_paths_and_says_why_it_fails),
		TEST(a_call_fails_when_the_host_dies_and_another_can_start),
		TEST(terminate_process_gives_everything_back),
		TEST(without_its_relay_a_front_goes_on),
		TEST(a_front_does_not_notice_its_keepers_deaths),
		TEST(without_its_keeper_a_front_can_save),
		TEST(what_is_left_out_says_so),
		TEST(a_keeper_that_cannot_start_is_named),
		TEST(a_relay_of_another_protocol_is_refused),
		TEST(a_local_zone_needs_no_relay),
		TEST(a_zone_in_the_module_is_refused_with_the_remedy),
		{ NULL, NULL },
		TEST(victim),
	};

	return run_tests(tests, ARRAYSIZE(tests), argc > 1 ? argv[1] : NULL);
}
