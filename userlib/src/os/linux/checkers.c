// SPDX-License-Identifier: MIT
/*
 * Speaking to AddressSanitizer, ThreadSanitizer and Valgrind from a library that was built for none
 * of them. A sanitizer's functions are there if the program has its run-time. Valgrind listens for
 * a sequence of instructions that does nothing on a real CPU.
 */
#include "os/private.h"

#define OPTIONAL __attribute__((weak, visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers have chosen these names. */
OPTIONAL void __asan_poison_memory_region(const volatile void *bytes, size_t size);
OPTIONAL void __asan_unpoison_memory_region(const volatile void *bytes, size_t size);
OPTIONAL void __tsan_acquire(void *address);
OPTIONAL void __tsan_release(void *address);
OPTIONAL void __tsan_java_alloc(uintptr_t start, uintptr_t size);
OPTIONAL void __tsan_java_free(uintptr_t start, uintptr_t size);
OPTIONAL void __sanitizer_syscall_pre_impl_epoll_pwait2(void);
/* NOLINTEND(bugprone-reserved-identifier) */
/* Despite their names, these cover writes too. */
OPTIONAL void AnnotateIgnoreReadsBegin(const char *file, int line);
OPTIONAL void AnnotateIgnoreReadsEnd(const char *file, int line);

/* From <valgrind/valgrind.h> and memcheck.h, whose numbers never change. */
enum request {
	IS_RUNNING	= 0x1001,
	DISABLE_ERRORS	= 0x1801,
	NO_ACCESS	= 'M' << 24 | 'C' << 16,
	DEFINED		= NO_ACCESS + 2,
};

static uintptr_t ask_valgrind(enum request request, uintptr_t first, uintptr_t second)
{
	const volatile uintptr_t words[6] = { request, first, second };
	uintptr_t answer = 0;

#if defined(__x86_64__)
	__asm__ __volatile__("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
			     : "+d"(answer) : "a"(words) : "cc", "memory");
#elif defined(__i386__)
	__asm__ __volatile__("roll $3, %%edi; roll $13, %%edi; roll $29, %%edi; roll $19, %%edi; xchgl %%ebx, %%ebx"
			     : "+d"(answer) : "a"(words) : "cc", "memory");
#elif defined(__aarch64__)
	__asm__ __volatile__("mov x3, %0; mov x4, %1; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; "
			     "ror x12, x12, #61; orr x10, x10, x10; mov %0, x3"
			     : "+r"(answer) : "r"(words) : "cc", "memory", "x3", "x4");
#else
	(void)words;
#endif
	return answer;
}

_Atomic unsigned int oz_os_known_checkers;

unsigned int oz_os_checkers(void)
{
	oz_os_known_checkers = (__tsan_acquire ? OZ_OS_THREADS_WATCHED : 0) |
			       (ask_valgrind(IS_RUNNING, 0, 0) ? OZ_OS_BYTES_WATCHED : 0);
	return oz_os_known_checkers;
}

/*
 * One thread may pass data to another by way of another process, which TSan cannot see: it unlocks
 * one mutex, say, and that process then sets an event. So all our means of ordering count as one.
 */
static char ordering;

void oz_os_checker_release(void)
{
	if (__tsan_release)
		__tsan_release(&ordering);
}

void oz_os_checker_acquire(void)
{
	if (__tsan_acquire)
		__tsan_acquire(&ordering);
}

/*
 * These bytes have a new object, whoever freed the last. TSan's only call for that is meant for a
 * JVM, and before gcc 12 and clang 14 it aborts in any other program. The last symbol is as new.
 */
void oz_os_checker_forget(void *bytes, size_t size)
{
	size_t whole = (size + 15) & ~(size_t)15;

	if (__tsan_java_alloc && size && __sanitizer_syscall_pre_impl_epoll_pwait2) {
		__tsan_java_alloc((uintptr_t)bytes, whole);
		__tsan_java_free((uintptr_t)bytes, whole);
	}
	oz_os_checker_define(bytes, size);
}

/* Valgrind would go on taking for uninitialised what another process has written since. */
void oz_os_checker_define(const void *bytes, size_t size)
{
	ask_valgrind(DEFINED, (uintptr_t)bytes, size);
}

void oz_os_checker_poison(const void *bytes, size_t size)
{
	if (__asan_poison_memory_region)
		__asan_poison_memory_region(bytes, size);
	ask_valgrind(NO_ACCESS, (uintptr_t)bytes, size);
}

void oz_os_checker_unpoison(const void *bytes, size_t size)
{
	if (__asan_unpoison_memory_region)
		__asan_unpoison_memory_region(bytes, size);
	oz_os_checker_define(bytes, size);
}

/* ASan needs none of this, as it sees only what the library passes to libc. */
void oz_os_checker_mute(void)
{
	if (AnnotateIgnoreReadsBegin)
		AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
	ask_valgrind(DISABLE_ERRORS, 1, 0);
}

void oz_os_checker_unmute(void)
{
	ask_valgrind(DISABLE_ERRORS, (uintptr_t)-1, 0);
	if (AnnotateIgnoreReadsEnd)
		AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
}
