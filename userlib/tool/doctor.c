// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool.h"

#define DEVICE		"/dev/objzone"
#define SIG_ENFORCE	"/sys/module/module/parameters/sig_enforce"
/* The variable's value comes after four bytes of attributes. */
#define SECURE_BOOT	"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

#ifdef __aarch64__
#define LOADER_32	"/lib/ld-linux-armhf.so.3"
#define LIBC_32		"libc6:armhf"
#define NEEDS_32	"CONFIG_COMPAT, a CPU with AArch32, and libraries aligned to its page size"
#else
#define LOADER_32	"/lib/ld-linux.so.2"
#define LIBC_32		"libc6-i386"
#define NEEDS_32	"CONFIG_IA32_EMULATION, and perhaps ia32_emulation=1 on its command line"
#endif

struct finding {
	bool ok;
	const char *message;
};

/* A container may hide /sys, or the device. */
static bool is_loaded(void)
{
	int fd = open(DEVICE, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		close(fd);
	return fd >= 0 || !access("/sys/module/objzone", F_OK);
}

static struct finding check_module(void)
{
	if (is_loaded())
		return (struct finding){ true, "loaded" };
	return (struct finding){ false, "not loaded: run 'sudo modprobe objzone'" };
}

static struct finding check_device(void)
{
	if (!access(DEVICE, F_OK))
		return (struct finding){ true, DEVICE " exists" };
	return (struct finding){ false, is_loaded() ?
		DEVICE " is hidden: in a container, pass the device in" :
		DEVICE " will appear once the module is loaded" };
}

/* Returns the back end in which a zone and an object could be made, or 0. */
static unsigned int try_zone(unsigned int flags)
{
	struct oz_zone *zone = oz_open(NULL, 1, OZ_PRIVATE | flags);
	unsigned int backend = zone && oz_alloc(zone, 1, 0) ? oz_backend(zone) : 0;

	oz_close(zone);
	return backend;
}

static struct finding check_permissions(void)
{
	if (access(DEVICE, F_OK))
		return (struct finding){ false, "unknown until there is a device" };
	if (!try_zone(OZ_MODULE))
		return (struct finding){ false, oz_last_error() };
	return (struct finding){ true, "this user can make a zone and an object" };
}

static struct finding check_keeper(void)
{
	/* Looking for a zone is enough to try the directory of names. */
	struct oz_zone *named = oz_open("objzone doctor", 0, OZ_RDONLY | OZ_KEEPER);

	oz_close(named);
	if ((!named && errno != ENOENT) || !try_zone(OZ_KEEPER))
		return (struct finding){ false, oz_last_error() };
	return (struct finding){ true, "objzone-keeper starts, and holds a zone and an object" };
}

static struct finding check_backend(void)
{
	const char *setting = getenv("OBJZONE_BACKEND");
	unsigned int backend = try_zone(0);
	static char message[128];
	uint32_t reason;

	if (!backend)
		return (struct finding){ false, oz_last_error() };
	if (backend == OZ_MODULE)
		reason = OZ_REASON_MODULE;
	else if (setting && *setting)
		reason = OZ_REASON_ENVIRONMENT;
	else
		reason = access(DEVICE, F_OK) || !is_loaded() ? OZ_REASON_NO_MODULE : OZ_REASON_NO_ACCESS;
	snprintf(message, sizeof(message), "new zones go to %s, because %s",
		 backend == OZ_MODULE ? "the module" : "a keeper", describe_reason(reason).text);
	return (struct finding){ true, message };
}

/* The loader is the one 32-bit program that every system with 32-bit support has. */
static struct finding check_32_bit(void)
{
	char *argv[] = { LOADER_32, "--version", NULL };
	posix_spawn_file_actions_t quiet;
	int error, status = 0;
	pid_t child;

	/* If whoever started this ignores the signal, the child's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	posix_spawn_file_actions_init(&quiet);
	posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	error = posix_spawn(&child, LOADER_32, &quiet, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&quiet);

	if (error == ENOENT)
		return (struct finding){ false, "there is no 32-bit C library: install " LIBC_32 };
	if (error || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
		return (struct finding){ false,
			"the kernel does not run 32-bit programs: it needs " NEEDS_32 };
	return (struct finding){ true, "32-bit programs run" };
}

static bool has_byte(const char *path, size_t offset, char wanted)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char bytes[8];
	bool has;

	if (fd < 0)
		return false;
	has = read(fd, bytes, sizeof(bytes)) > (ssize_t)offset && bytes[offset] == wanted;
	close(fd);
	return has;
}

static struct finding check_secure_boot(void)
{
	if (!has_byte(SECURE_BOOT, 4, 1) && !has_byte(SIG_ENFORCE, 0, 'Y'))
		return (struct finding){ true, "off, so the module needs no signature" };
	if (is_loaded())
		return (struct finding){ true, "modules must be signed, and this one was accepted" };
	return (struct finding){ false,
		"modules must be signed: sign objzone.ko, and enrol the key with 'sudo mokutil --import'" };
}

static enum status doctor(char **args)
{
	static const struct {
		const char *name;
		struct finding (*check)(void);
		unsigned int only_for;
	} checks[] = {
		{ "module", check_module, OZ_MODULE },
		{ "device", check_device, OZ_MODULE },
		{ "permissions", check_permissions, OZ_MODULE },
		{ "32-bit", check_32_bit, 0 },
		{ "secure-boot", check_secure_boot, OZ_MODULE },
		{ "keeper", check_keeper, OZ_KEEPER },
		{ "back-end", check_backend, 0 },
	};
	/* While one back end works, nothing about the other is in the way. */
	unsigned int working = try_zone(0);
	json_t *findings = pack("[]");
	bool ok = true;

	(void)args;
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = checks[i].check();
		bool is_needed = !working || !checks[i].only_for || checks[i].only_for == working;

		ok &= finding.ok || !is_needed;
		append(findings, pack("{ss sb ss sb}", "name", checks[i].name, "ok", finding.ok,
				      "message", finding.message, "needed", is_needed));
		if (!options.json)
			line("%-4s %-12s %s", finding.ok ? "ok" : is_needed ? "FAIL" : "note", checks[i].name,
			     finding.message);
	}
	options.json ? print_json(pack("{so}", "checks", findings)) : json_decref(findings);
	return ok ? STATUS_OK : STATUS_FOUND;
}

const struct verb doctor_verb = {
	"doctor", "", "Check that this machine can use objzone, and say what to fix",
	"Checks the module, the keeper and 32-bit support, and says which back end new zones\n"
	"get. One back end is enough. Exits with 1 if anything is in the way.\n\n"
	"Example:\n  objzone doctor\n",
	"", 0, 0, doctor
};
