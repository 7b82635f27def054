// SPDX-License-Identifier: GPL-2.0
// Assertions for the C++ tests, with exceptions on or off, and running those with TAP output.
#ifndef HARNESS_HPP
#define HARNESS_HPP

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <objzone.hpp>
#include <objzone/inspect.h>

// As in helpers.h, $TEST_LOCAL asks for local zones, and leaves out the cases named shared__.
inline const bool is_on_local = std::getenv("TEST_LOCAL");
inline const unsigned int unnamed = is_on_local ? OZ_LOCAL : OZ_PRIVATE;

inline bool has_failed;

inline void expect(bool is_true, const char *text, int line)
{
	if (!is_true)
		std::printf("# line %d, not true: %s (%s)\n", line, text, oz_last_error());
	has_failed |= !is_true;
}

#define EXPECT(...) expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

// The errno of what throws, or with exceptions off, of what gives false.
template <class Work> int error_of(Work work)
{
#ifdef __cpp_exceptions
	try {
		return work() ? 0 : -1;
	} catch (const oz::error &error) {
		return error.code();
	} catch (const std::out_of_range &) {
		return errno;
	}
#else
	return work() ? 0 : errno;
#endif
}

// The same for what has no way to give false. With exceptions off, any abort counts as @expected.
template <class Work> bool fails_with([[maybe_unused]] int expected, Work work)
{
#ifdef __cpp_exceptions
	return error_of([&] { return work(), true; }) == expected;
#else
	int status = 0;

	if (!fork()) {
		close(STDERR_FILENO);
		prctl(PR_SET_DUMPABLE, 0);
		work();
		_exit(0);
	}
	return wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
#endif
}

inline int count_storage(oz_zone *zone)
{
	int count = 0;

	oz_block_foreach(zone, [](const oz_block_info *block, void *sum) {
		*static_cast<int *>(sum) += block->type == OZ_TYPE_STORAGE;
		return 0;
	}, &count);
	return count;
}

inline std::string scratch_path()
{
	const char *directory = std::getenv("TMPDIR");

	return std::string(directory ? directory : "/tmp") + "/hpp-" + std::to_string(getpid());
}

#define TEST(name) std::pair(#name, &(name))

// Each gets a new zone.
inline int run_tests(const char *suite, std::initializer_list<std::pair<const char *, void (*)(const oz::zone &)>> tests)
{
	int number = 0, failures = 0;

	for (auto [name, test] : tests) {
		if (is_on_local && std::strstr(name, "shared__"))
			continue;
		has_failed = false;
		test(oz::zone(nullptr, 4 << 20, unnamed));
		std::printf("%s %d %s.%s\n", has_failed ? "not ok" : "ok", ++number, suite, name);
		std::fflush(stdout);
		failures += has_failed;
	}
	std::printf("1..%d\n", number);
	return !!failures;
}

#endif // HARNESS_HPP
