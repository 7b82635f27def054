// SPDX-License-Identifier: MIT
/*
 * Thread-local variables, and the ends of threads and of the DLL.
 *
 * gcc reaches such a variable through __emutls_get_address(). libgcc's version frees a thread's
 * variables before DllMain() hears of its exit, and keeps those of other threads at an unload.
 * Ours does neither.
 */
#include <sys/queue.h>

#include "os/windows/win32.h"

#define MOST_VARIABLES 24

/* What gcc emits for each variable. @index is ours to use, and starts as 0. */
struct variable {
	uintptr_t size;
	uintptr_t alignment;
	_Atomic uintptr_t index;
	const void *initial;
};

/* Index 0 has no variable. */
struct thread {
	void *variables[MOST_VARIABLES];
	struct oz_os_exit_hook *hooks;
	LIST_ENTRY(thread) link;
};

/* Its value is the thread's struct. */
static DWORD key;

/* Guards the next two, and is the innermost lock. */
static struct oz_os_mutex lock = OZ_OS_MUTEX_INIT;
static LIST_HEAD(, thread) threads;
static uintptr_t last_index;

/* The use of a variable has no way to fail. The loader of Linux gives up here too. */
static void *allocate(size_t size, bool is_allowed)
{
	void *memory = is_allowed ? calloc(1, size) : NULL;

	if (!memory) {
		oz_os_complain("there is no memory for a thread's variables");
		abort();
	}
	return memory;
}

/* This may come between a failure and the use of its code. */
static struct thread *this_thread(void)
{
	DWORD error = GetLastError();
	struct thread *thread = TlsGetValue(key);

	if (!thread) {
		thread = allocate(sizeof(*thread), true);
		TlsSetValue(key, thread);
		oz_os_mutex_lock(&lock);
		LIST_INSERT_HEAD(&threads, thread, link);
		oz_os_mutex_unlock(&lock);
	}
	SetLastError(error);
	return thread;
}

void *__emutls_get_address(void *object);

void *__emutls_get_address(void *object)
{
	struct thread *thread = this_thread();
	struct variable *variable = object;
	void *instance = thread->variables[variable->index];

	if (instance)
		return instance;
	oz_os_mutex_lock(&lock);
	instance = allocate(variable->size, variable->index || last_index + 1 < MOST_VARIABLES);
	if (!variable->index)
		variable->index = ++last_index;
	oz_os_mutex_unlock(&lock);
	if (variable->initial)
		memcpy(instance, variable->initial, variable->size);
	thread->variables[variable->index] = instance;
	return instance;
}

/* Here an offset is a variable's index. */
uintptr_t oz_os_tls_offset(const void *variable)
{
	const struct thread *thread = this_thread();
	uintptr_t index = MOST_VARIABLES - 1;

	while (index && thread->variables[index] != variable)
		index--;
	return index;
}

/* For index 0, or a variable that this thread has not used, this gives a pointer to a NULL. */
void *oz_os_tls_pointer(uintptr_t offset)
{
	const struct thread *thread = TlsGetValue(key);
	static void *nothing;

	return thread && thread->variables[offset] ? *(void **)thread->variables[offset] : &nothing;
}

int oz_os_at_thread_exit(struct oz_os_exit_hook *hook, void (*run)(void))
{
	struct thread *thread = this_thread();

	if (!hook->run) {
		*hook = (struct oz_os_exit_hook){ run, thread->hooks };
		thread->hooks = hook;
	}
	return 0;
}

/* The caller stands in for @thread, which is itself or will not use the DLL again. */
static void end_thread(struct thread *thread)
{
	TlsSetValue(key, thread);
	while (thread->hooks) {
		struct oz_os_exit_hook *hook = thread->hooks;
		void (*run)(void) = hook->run;

		thread->hooks = hook->next;
		hook->run = NULL;
		run();
	}
	TlsSetValue(key, NULL);

	oz_os_mutex_lock(&lock);
	LIST_REMOVE(thread, link);
	oz_os_mutex_unlock(&lock);
	for (int index = 0; index < MOST_VARIABLES; index++)
		free(thread->variables[index]);
	free(thread);
}

BOOLEAN NTAPI RtlDllShutdownInProgress(void);

/* DllMain() would hear of it too late, after the DLLs that use this one. */
bool oz_os_has_lost_threads(void)
{
	return RtlDllShutdownInProgress();
}

BOOL WINAPI DllMain(HINSTANCE dll, DWORD reason, void *process_is_ending);

/* The loader's lock is held here, so no lock that a hook takes may be held across a use of the loader. */
BOOL WINAPI DllMain(HINSTANCE dll, DWORD reason, void *process_is_ending)
{
	(void)dll;
	if (reason == DLL_PROCESS_ATTACH) {
		key = TlsAlloc();
		return key != TLS_OUT_OF_INDEXES;
	}
	if (reason == DLL_THREAD_DETACH && TlsGetValue(key))
		end_thread(TlsGetValue(key));
	/* When the process ends, its other threads have been cut off anywhere, and the keeper sweeps. */
	if (reason == DLL_PROCESS_DETACH && !process_is_ending) {
		while (!LIST_EMPTY(&threads))
			end_thread(LIST_FIRST(&threads));
		oz_descriptors_end();
		oz_relays_end();
		TlsFree(key);
	}
	return TRUE;
}
