// SPDX-License-Identifier: MIT
/*
 * A view's windows. Window n maps the zone from n * window_bytes, for that many bytes
 * and a margin, or further if a pin needs it. So windows overlap, and what crosses a
 * boundary is contiguous in the window where it starts.
 *
 * A hit takes no lock. It adds its pin to the window that the table shows, and only then
 * checks that this is the right one. A thread may thus touch a window that has just been
 * evicted, so the structs are reused, but never freed while the view is open.
 */
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "zone/private.h"

/* Many windows suit scattered use, and large ones spare system calls. */
#define WANTED_WINDOWS	256
#define MIN_SHIFT	16
#define MAX_SHIFT	20
#define MARGIN_SHARE	16
/* OZ_VIEW_DEBUG maps a page for each pin, and the program needs its share of vm.max_map_count. */
#define MAX_WINDOWS	8192

/* A window's state has its pins in the low bits and its hits above, so one addition counts both. */
#define PINS		0x7fffffULL
#define CLOSED		0x800000ULL
#define HIT_SHIFT	24
#define PIN_AND_HIT	(1ULL << HIT_SHIFT | 1)
/* Leaves room for threads that have counted themselves in, and have yet to back out. */
#define TOO_MANY_PINS	0x400000ULL

/**
 * struct oz_window - one mapping
 * @state: see above. While it has pins and is not CLOSED, the next three are constant.
 * @base: its address
 * @offset: in the zone
 * @length: in bytes
 * @is_single: it serves one pin, for OZ_VIEW_DEBUG. After that it stays, inaccessible, so
 *	that a stale pointer faults and does not reach a later window.
 * @is_recent: it has had a hit since the clock last passed
 * @counted: @state when its hits were last added up
 * @link: on the clock, or among the spares
 */
struct oz_window {
	_Alignas(8) _Atomic uint64_t state;
	char *base;
	uint32_t offset;
	uint32_t length;
	bool is_single;
	bool is_recent;
	uint64_t counted;
	TAILQ_ENTRY(oz_window) link;
};

TAILQ_HEAD(oz_windows, oz_window);

/**
 * struct oz_view - a view
 * @shift: of the window size
 * @lock: guards the fields below, except that hits read @table without it
 * @stat: with the hits that have been added up
 * @floor: the part of the budget that the view takes with no window at all
 * @count: of windows on @clock
 * @clock: the mapped windows, in the order in which the clock algorithm visits them
 * @spares: closed windows, for reuse
 * @by_address: a tsearch() tree of @clock
 * @table: by number, the longest window that starts there
 */
struct oz_view {
	unsigned int shift;
	struct oz_os_mutex lock;
	struct oz_view_stat stat;
	size_t floor;
	size_t count;
	struct oz_windows clock;
	struct oz_windows spares;
	void *by_address;
	struct oz_window *_Atomic table[];
};

/* An allocator: it fails only for lack of memory. */
int oz_view_create(struct oz_zone *zone, size_t budget)
{
	size_t size, page = oz_os_page_size();
	unsigned int shift = MIN_SHIFT;
	struct oz_view *view;

	while (shift < MAX_SHIFT && budget >> (shift + 1) >= WANTED_WINDOWS)
		shift++;
	size = sizeof(*view) + ((zone->size >> shift) + 1) * sizeof(void *);
	view = calloc(1, size);
	if (!view)
		return -ENOMEM;

	view->shift = shift;
	view->lock = (struct oz_os_mutex)OZ_OS_MUTEX_INIT;
	/* The table and the status page count against the budget too. */
	view->floor = roundup(size, page) + page;
	view->stat = (struct oz_view_stat){ .budget = budget, .window_bytes = 1U << shift,
					    .mapped_bytes = view->floor, .peak_bytes = view->floor };
	TAILQ_INIT(&view->clock);
	TAILQ_INIT(&view->spares);
	zone->view = view;
	return 0;
}

static void unmap_window(void *item)
{
	struct oz_window *window = item;

	oz_os_unmap(window->base, window->length);
	free(window);
}

void oz_view_destroy(struct oz_view *view)
{
	struct oz_window *next;

	tdestroy(view->by_address, unmap_window);
	for (struct oz_window *window = TAILQ_FIRST(&view->spares); window; window = next) {
		next = TAILQ_NEXT(window, link);
		free(window);
	}
	free(view);
}

static void lock_view(struct oz_view *view)
{
	oz_section_enter();
	oz_os_mutex_lock(&view->lock);
}

static void unlock_view(struct oz_view *view)
{
	oz_os_mutex_unlock(&view->lock);
	oz_section_leave();
}

/* Ranges that overlap compare as equal, so a search for one byte finds its window. */
static int order_by_address(const void *a, const void *b)
{
	const struct oz_window *left = a, *right = b;

	return ((uintptr_t)left->base >= (uintptr_t)right->base + right->length) -
	       ((uintptr_t)right->base >= (uintptr_t)left->base + left->length);
}

/* Returns 0 unless one window has all @size bytes. */
oz_handle oz_view_handle_of(struct oz_view *view, const void *address, size_t size)
{
	const struct oz_window wanted = { .base = (char *)address, .length = 1 }, **node;
	oz_handle handle = 0;

	lock_view(view);
	node = tfind(&wanted, &view->by_address, order_by_address);
	if (node && size <= (*node)->length - (size_t)(wanted.base - (*node)->base))
		handle = (*node)->offset + (uint32_t)(wanted.base - (*node)->base) + 1;
	unlock_view(view);
	return handle;
}

/* Returns the window's state. */
static uint64_t count_hits(struct oz_view *view, struct oz_window *window)
{
	uint64_t state = window->state, high = state >> HIT_SHIFT << HIT_SHIFT;
	/* This is negative if a hit that was counted has since backed out. */
	int64_t hits = (int64_t)(high - window->counted) >> HIT_SHIFT;

	view->stat.hits += (uint64_t)hits;
	window->is_recent |= hits > 0;
	window->counted = high;
	return state;
}

static void evict(struct oz_view *view, struct oz_window *window)
{
	struct oz_window *_Atomic *entry = &view->table[window->offset >> view->shift];

	if (*entry == window)
		*entry = NULL;
	tdelete(window, &view->by_address, order_by_address);
	oz_os_unmap(window->base, window->length);
	TAILQ_INSERT_HEAD(&view->spares, window, link);
	view->stat.mapped_bytes -= window->length;
	view->stat.evictions++;
	view->count--;
}

/* The clock's second turn spares only pinned windows. Otherwise hits could delay it for ever. */
static bool evict_one(struct oz_view *view)
{
	for (size_t steps = 2 * view->count; steps; steps--) {
		struct oz_window *window = TAILQ_FIRST(&view->clock);
		uint64_t state = count_hits(view, window);
		bool is_spared = window->is_recent && steps > view->count;

		TAILQ_REMOVE(&view->clock, window, link);
		if (!(state & PINS) && !is_spared &&
		    atomic_compare_exchange_strong(&window->state, &state, state | CLOSED)) {
			evict(view, window);
			return true;
		}
		window->is_recent = false;
		TAILQ_INSERT_TAIL(&view->clock, window, link);
	}
	return false;
}

static struct oz_window *take_spare(struct oz_view *view)
{
	struct oz_window *window = TAILQ_FIRST(&view->spares);

	if (window) {
		TAILQ_REMOVE(&view->spares, window, link);
		return window;
	}
	window = calloc(1, sizeof(*window));
	if (window)
		window->state = CLOSED;
	return window;
}

/* Map @window's range, evicting others to make room. */
static int map_window(struct oz_zone *zone, struct oz_window *window)
{
	struct oz_view *view = zone->view;
	void *base = NULL;
	int ret;

	if (window->length > view->stat.budget - view->floor)
		return -EFBIG;
	/* Without this check, the window would show whatever file now has the descriptor's number. */
	if (!zone->backend->owns_fd(zone))
		return -EBADF;
	if (view->count >= MAX_WINDOWS)
		evict_one(view);
	while (window->length > view->stat.budget - view->stat.mapped_bytes) {
		if (!evict_one(view))
			return -ENOBUFS;
	}
	/* The address space may be fuller than the budget. */
	while ((ret = zone->backend->map(zone, window->offset, window->length, &base))) {
		if (ret != -ENOMEM || !evict_one(view))
			return ret;
	}
	window->base = base;
	if (tsearch(window, &view->by_address, order_by_address))
		return 0;
	oz_os_unmap(window->base, window->length);
	return -ENOMEM;
}

/* Sets @pinned to a new window that has one pin. */
static int open_window(struct oz_zone *zone, uint32_t start, uint32_t end, struct oz_window **pinned)
{
	struct oz_view *view = zone->view;
	struct oz_window *window = take_spare(view);
	uint32_t page = (uint32_t)oz_os_page_size(), span = 1U << view->shift;
	int error;

	if (!window)
		return -ENOMEM;
	window->is_single = zone->flags & OZ_VIEW_DEBUG;
	window->is_recent = false;
	window->offset = start & -(window->is_single ? page : span);
	window->length = MAX(roundup(end - window->offset, page), page);
	if (!window->is_single)
		window->length = MAX(window->length,
				     MIN(span + span / MARGIN_SHARE, zone->size - window->offset));
	error = map_window(zone, window);
	if (error) {
		TAILQ_INSERT_HEAD(&view->spares, window, link);
		return error;
	}

	TAILQ_INSERT_TAIL(&view->clock, window, link);
	view->count++;
	view->stat.misses++;
	view->stat.mapped_bytes += window->length;
	view->stat.peak_bytes = MAX(view->stat.peak_bytes, view->stat.mapped_bytes);
	window->state += 1 - CLOSED;
	if (!window->is_single)
		view->table[start >> view->shift] = window;
	*pinned = window;
	return 0;
}

/*
 * The load pairs with the store of a new window in the table, and the addition with the one that
 * opens the window.
 */
static inline struct oz_window *pin_if_mapped(struct oz_view *view, uint32_t start, uint32_t end)
{
	struct oz_window *window = atomic_load_explicit(&view->table[start >> view->shift],
							memory_order_acquire);

	if (unlikely(!window))
		return NULL;
	if (likely(!(atomic_fetch_add(&window->state, PIN_AND_HIT) & (CLOSED | TOO_MANY_PINS)) &&
		   window->offset <= start && end - window->offset <= window->length))
		return window;
	window->state -= PIN_AND_HIT;
	return NULL;
}

static int fail_pin(struct oz_zone *zone, int error, oz_handle handle, size_t length)
{
	const char *cause;

	if (error == -ERANGE)
		cause = handle ? "they are not all in the zone" : "that is the NULL handle";
	else if (error == -EFBIG)
		cause = "that is more than the view's budget allows; pin them in parts";
	else if (error == -ENOBUFS)
		cause = "the rest of the view's budget is pinned; unpin something, or raise it";
	else if (error == -EAGAIN)
		cause = OZ_LOCKED_CAUSE;
	else if (error == -ENOMEM)
		cause = "no gap in this process's address space is large enough";
	else
		return oz_fail_call(zone, error, "map a window");
	return oz_fail(error, "cannot pin %zu bytes at %#x: %s", length, handle, cause);
}

static __attribute__((noinline)) void *pin_slowly(struct oz_zone *zone, oz_handle handle,
						  size_t length, struct oz_pin *pin)
{
	uint32_t start = handle - 1, end = start + (uint32_t)length;
	struct oz_window *window = NULL;
	int error = -ERANGE;

	if (start < zone->size && length <= zone->size - start) {
		lock_view(zone->view);
		window = pin_if_mapped(zone->view, start, end);
		error = window ? 0 : open_window(zone, start, end, &window);
		unlock_view(zone->view);
	}
	pin->window = window;
	if (window)
		return window->base + (start - window->offset);
	return ERR_PTR(fail_pin(zone, error, handle, length));
}

static __attribute__((noinline)) void *pin_or_set_errno(struct oz_zone *zone, oz_handle handle,
							size_t length, struct oz_pin *pin)
{
	return oz_result_ptr(pin_slowly(zone, handle, length, pin));
}

/* Only @slow_path can fail, so the two forms of a pin differ in nothing else. */
static inline __attribute__((always_inline))
void *pin_with(struct oz_zone *zone, oz_handle handle, size_t length, struct oz_pin *pin,
	       typeof(pin_slowly) *slow_path)
{
	struct oz_window *window;
	uint32_t start = handle - 1;

	if (unlikely(start >= zone->size || length > zone->size - start))
		return slow_path(zone, handle, length, pin);
	if (!zone->view) {
		pin->window = NULL;
		return zone->mapping.base + start;
	}
	window = pin_if_mapped(zone->view, start, start + (uint32_t)length);
	if (unlikely(!window))
		return slow_path(zone, handle, length, pin);
	pin->window = window;
	return window->base + (start - window->offset);
}

void *oz_do_pin(struct oz_zone *zone, oz_handle handle, size_t length, struct oz_pin *pin)
{
	return pin_with(zone, handle, length, pin, pin_slowly);
}

void *oz_pin(struct oz_zone *zone, oz_handle handle, size_t length, struct oz_pin *pin)
{
	return pin_with(zone, handle, length, pin, pin_or_set_errno);
}

void oz_unpin(struct oz_pin *pin)
{
	struct oz_window *window = pin->window;

	if (!window)
		return;
	pin->window = NULL;
	if (unlikely(window->is_single))
		oz_os_protect(window->base, window->length, OZ_OS_NO_ACCESS);
	/* Pairs with the swap that closes the window, so no access comes after its unmapping. */
	atomic_fetch_sub_explicit(&window->state, 1, memory_order_release);
}

int oz_view_stat(struct oz_zone *zone, struct oz_view_stat *stat)
{
	struct oz_view *view = zone->view;
	struct oz_window *window;

	if (!view)
		return oz_result(oz_fail(-EINVAL, "this zone is mapped whole: open it with oz_view_open() for a view"));
	lock_view(view);
	TAILQ_FOREACH(window, &view->clock, link)
		count_hits(view, window);
	*stat = view->stat;
	unlock_view(view);
	return 0;
}

void *oz_ptr_unmapped(const struct oz_zone *zone, oz_handle handle)
{
	int ret;

	if (zone->view)
		ret = oz_fail(-ENOTSUP, "oz_ptr() needs the whole zone mapped, and this is a view: use oz_pin()");
	else
		ret = oz_fail(-ERANGE, "handle %#x is outside the zone, which has %#x bytes", handle, zone->size);
	return oz_result_ptr(ERR_PTR(ret));
}

oz_handle oz_handle_unmapped(const struct oz_zone *zone, const void *ptr)
{
	return zone->view ? oz_view_handle_of(zone->view, ptr, 1) : 0;
}
