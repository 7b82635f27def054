// SPDX-License-Identifier: MIT
/* Threads: their locks and their clock. */
#include "os/windows/win32.h"

_Static_assert(sizeof(struct oz_os_mutex) == sizeof(SRWLOCK), "a mutex is an SRWLOCK");

void oz_os_mutex_lock(struct oz_os_mutex *mutex)
{
	AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

/* Such a lock has no timed wait. It is mostly held for a round trip, so this yields for a while before it naps. */
bool oz_os_mutex_lock_within(struct oz_os_mutex *mutex, uint32_t timeout_ms)
{
	uint64_t start = 0;

	while (!TryAcquireSRWLockExclusive((SRWLOCK *)mutex)) {
		uint64_t now = oz_os_now_ns();

		start = start ?: now;
		if (now - start >= timeout_ms * 1000000ULL)
			return false;
		Sleep(now - start >= 1000000);
	}
	return true;
}

void oz_os_mutex_unlock(struct oz_os_mutex *mutex)
{
	ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

/* WaitOnAddress() would need another DLL. Few threads sleep at once, so all words share these. */
static SRWLOCK words_lock = SRWLOCK_INIT;
static CONDITION_VARIABLE word_has_changed = CONDITION_VARIABLE_INIT;

int oz_os_word_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline)
{
	uint64_t now = oz_os_now_ns();

	if (now >= deadline)
		return -ETIMEDOUT;
	AcquireSRWLockExclusive(&words_lock);
	if (*word == value)
		SleepConditionVariableSRW(&word_has_changed, &words_lock,
					  (DWORD)MIN((deadline - now) / 1000000 + 1, INFINITE - 1), 0);
	ReleaseSRWLockExclusive(&words_lock);
	return 0;
}

void oz_os_word_wake(_Atomic uint32_t *word)
{
	(void)word;
	AcquireSRWLockExclusive(&words_lock);
	WakeAllConditionVariable(&word_has_changed);
	ReleaseSRWLockExclusive(&words_lock);
}

int oz_os_fence_all_threads(void)
{
	FlushProcessWriteBuffers();
	return 0;
}

void oz_os_sleep_us(uint32_t microseconds)
{
	Sleep((microseconds + 999) / 1000);
}

uint64_t oz_os_now_ns(void)
{
	LARGE_INTEGER now, rate;

	QueryPerformanceCounter(&now);
	QueryPerformanceFrequency(&rate);
	return (uint64_t)(now.QuadPart / rate.QuadPart * 1000000000 +
			  now.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart);
}

int32_t oz_os_process_id(void)
{
	return (int32_t)GetCurrentProcessId();
}

int32_t oz_os_thread_id(void)
{
	return (int32_t)GetCurrentThreadId();
}

int32_t oz_os_cpu(void)
{
	return (int32_t)GetCurrentProcessorNumber();
}
