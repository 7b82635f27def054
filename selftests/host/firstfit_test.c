// SPDX-License-Identifier: GPL-2.0
/* The core's first fit against a model that scans. $SEED picks another run. */
#include <kselftest_harness.h>

#include "small_fit.h"
#include "core/firstfit.h"

#define MAX_GRANULES 20000

struct pair {
	struct ozc_fit fit;
	/* For each granule, the start of its block plus one; 0 if it is free. */
	u32 model[MAX_GRANULES + 1];
	u32 granules;
};

static u32 random_below(u32 limit)
{
	return (u32)random() % limit;
}

static u32 model_find(const struct pair *pair, u32 length)
{
	for (u32 granule = 0, run = 0; granule < pair->granules; granule++) {
		run = pair->model[granule] ? 0 : run + 1;
		if (run == length)
			return granule + 1 - length;
	}
	return OZC_FIT_NONE;
}

static u32 model_length(const struct pair *pair, u32 start)
{
	u32 length = 0;

	while (pair->model[start + length] == start + 1)
		length++;
	return length;
}

static u32 model_next(const struct pair *pair, u32 from, u32 end)
{
	for (; from < min(end, pair->granules); from++) {
		if (pair->model[from] == from + 1)
			return from;
	}
	return OZC_FIT_NONE;
}

/* As the module does it, but every allocation is exact, so that the sanitizer sees any overrun. */
static void reach(struct ozc_fit *fit, u32 end)
{
	u32 pages = ozc_fit_pages_for(end);

	if (pages > fit->max_pages) {
		u32 room = pages + random_below(3);

		free(ozc_fit_move_index(fit, malloc(ozc_fit_index_size(room)), room));
	}
	while (fit->nr_pages < pages)
		ozc_fit_add_page(fit, calloc(OZC_FIT_PAGE_WORDS, sizeof(u64)));
}

/* How many blocks of @length, up to @most, lie side by side from @start on. */
static u32 model_run(struct pair *pair, u32 start, u32 length, u32 most)
{
	u32 count = 0;

	for (; count < most && start < pair->granules && model_length(pair, start) == length; start += length)
		count++;
	return count;
}

static void release(struct pair *pair, u32 start)
{
	u32 length = model_length(pair, start), count = model_run(pair, start, length, 1 + random_below(3));

	ozc_fit_release(&pair->fit, start, length, count);
	memset(pair->model + start, 0, count * length * sizeof(u32));
}

static void resize(struct pair *pair, u32 start, u32 wanted)
{
	u32 length = model_length(pair, start);

	if (wanted > length)
		wanted = length + ozc_fit_room(&pair->fit, start + length, wanted - length);
	reach(&pair->fit, start + wanted);
	ozc_fit_resize(&pair->fit, start, length, wanted);
	for (u32 i = 0; i < max(length, wanted); i++)
		pair->model[start + i] = i < wanted ? start + 1 : 0;
}

static void compare_totals(struct __test_metadata *_metadata, struct pair *pair)
{
	u32 used = 0, blocks = 0, gaps = 0, largest = 0, run = 0;

	for (u32 granule = 0; granule < pair->granules; granule++) {
		run = pair->model[granule] ? 0 : run + 1;
		used += !run;
		blocks += pair->model[granule] == granule + 1;
		gaps += run == 1;
		largest = max(largest, run);
	}
	ASSERT_EQ(used, pair->fit.used);
	ASSERT_EQ(blocks, pair->fit.blocks);
	ASSERT_EQ(gaps, pair->fit.gaps);
	ASSERT_EQ(largest, ozc_fit_largest(&pair->fit));
}

static void compare_queries(struct __test_metadata *_metadata, struct pair *pair)
{
	u32 granule = random_below(pair->granules), end = granule + random_below(300);

	ASSERT_EQ(model_length(pair, granule), ozc_fit_length(&pair->fit, granule));
	if (pair->model[granule]) {
		u32 start = pair->model[granule] - 1;
		u32 length = max(model_length(pair, start) + random_below(3) - 1, 2U), count = 1 + random_below(3);

		ASSERT_EQ(model_length(pair, start), ozc_fit_length(&pair->fit, start));
		ASSERT_EQ(model_run(pair, start, length, count) == count,
			  ozc_fit_has_blocks(&pair->fit, start, length, count));
	}
	ASSERT_EQ(model_run(pair, granule, 2, 1), ozc_fit_has_blocks(&pair->fit, granule, 2, 1));
	ASSERT_FALSE(ozc_fit_has_blocks(&pair->fit, granule, 1U << 31, 2));
	ASSERT_EQ(pair->model[granule] - 1, ozc_fit_block_of(&pair->fit, granule));
	ASSERT_EQ(!pair->model[granule], ozc_fit_is_free(&pair->fit, granule, 1));
	ASSERT_EQ(model_next(pair, granule, end), ozc_fit_next(&pair->fit, granule, end));
}

/* A batch, each search of which resumes where the last one ended. */
static void allocate(struct __test_metadata *_metadata, struct pair *pair, u32 length, u32 count)
{
	for (u32 from = 0; count;) {
		u32 run;

		from = ozc_fit_find(&pair->fit, from, length);
		if (from == OZC_FIT_NONE)
			break;
		run = ozc_fit_room(&pair->fit, from, count * length) / length;
		reach(&pair->fit, from + run * length);
		ozc_fit_claim(&pair->fit, from, length, run);

		for (; run; run--, count--, from += length) {
			ASSERT_EQ(model_find(pair, length), from);
			for (u32 i = 0; i < length; i++)
				pair->model[from + i] = from + 1;
		}
	}
	ASSERT_TRUE(!count || model_find(pair, length) == OZC_FIT_NONE);
}

static void run(struct __test_metadata *_metadata, u32 granules, u32 longest, u32 steps)
{
	static struct pair pair;

	pair = (struct pair){ .granules = granules };
	ozc_fit_init(&pair.fit, granules);

	for (u32 step = 0; step < steps; step++) {
		/* Fill and drain in turn, so that both a full and a sparse map occur. */
		bool filling = step * 6 / steps % 2 == 0;

		if (random_below(10) < (filling ? 6 : 1)) {
			allocate(_metadata, &pair, 2 + random_below(1 + random_below(longest)),
				 1 + random_below(4));
		} else {
			u32 start = model_next(&pair, random_below(granules), granules);

			if (start != OZC_FIT_NONE && !random_below(4))
				resize(&pair, start, 2 + random_below(longest));
			else if (start != OZC_FIT_NONE)
				release(&pair, start);
		}
		compare_queries(_metadata, &pair);
		/* Seldom, because this repairs the tree. */
		if (!random_below(100))
			compare_totals(_metadata, &pair);
	}

	for (u32 start = 0; (start = model_next(&pair, start, granules)) != OZC_FIT_NONE;)
		release(&pair, start);
	compare_totals(_metadata, &pair);
	ASSERT_EQ(0, ozc_fit_find(&pair.fit, 0, granules));

	for (u32 page = 0; page < pair.fit.nr_pages; page++)
		free(pair.fit.pages[page]);
	free(pair.fit.pages);
}

TEST(small_blocks)
{
	run(_metadata, 6000, 6, 12000);
}

TEST(blocks_that_span_words)
{
	run(_metadata, MAX_GRANULES, 150, 6000);
}

TEST(blocks_that_span_nodes)
{
	run(_metadata, MAX_GRANULES, 3000, 4000);
}

TEST(ranges_that_end_near_a_boundary)
{
	for (u32 boundary = 64; boundary <= 4 * OZC_FIT_PAGE_BITS; boundary += 64) {
		for (u32 granules = boundary - 2; granules <= boundary + 2; granules++)
			run(_metadata, granules, 1 + random_below(40), 600);
	}
}

int main(int argc, char **argv)
{
	const char *seed = getenv("SEED") ?: "1";

	printf("# SEED=%s\n", seed);
	srandom(strtoul(seed, NULL, 0));
	return test_harness_run(argc, argv);
}
