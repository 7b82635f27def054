// SPDX-License-Identifier: MIT
/* Messages, text and JSON. Anyone who can write to a zone chooses the strings in it. */
#include <stdarg.h>
#include <unistd.h>

#include "tool.h"

/* Less than this is over before anyone could read a bar. */
#define LONG_WORK_BYTES	(8U << 20)
#define BAR		"########################################"

struct options options;

static bool bar_is_showing;

static void erase_bar(void)
{
	if (bar_is_showing)
		fputs("\r\033[K", stderr);
	bar_is_showing = false;
}

void *need(void *allocated)
{
	if (allocated)
		return allocated;
	fputs("objzone: out of memory\n", stderr);
	exit(STATUS_FAILED);
}

static char *vformat(const char *format, va_list args)
{
	char *text;

	return need(vasprintf(&text, format, args) < 0 ? NULL : text);
}

static void vprint(FILE *file, const char *format, va_list args)
{
	char *raw = vformat(format, args), *safe = need(oz_printable(raw));

	fputs(safe, file);
	free(safe);
	free(raw);
}

char *format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = vformat(format, args);
	va_end(args);
	return text;
}

void print(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vprint(stdout, format, args);
	va_end(args);
}

void line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vprint(stdout, format, args);
	va_end(args);
	putchar('\n');
}

void die(enum status status, const char *format, ...)
{
	va_list args;

	fflush(stdout);
	erase_bar();
	fputs("objzone: ", stderr);
	va_start(args, format);
	vprint(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(status);
}

/* Stop with the library's message unless a call worked. */
void must(bool worked)
{
	if (!worked)
		die(STATUS_FAILED, "%s", oz_last_error());
}

void flush(void)
{
	if (fflush(stdout) || ferror(stdout))
		die(STATUS_FAILED, "cannot write the output: %s", strerror(errno));
}

struct text human(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB" };
	double amount = (double)bytes;
	struct text result;
	size_t unit = 0;

	for (; amount >= 1024 && unit < ARRAY_SIZE(units) - 1; unit++)
		amount /= 1024;
	snprintf(result.text, sizeof(result.text), "%.*f %s", amount != (double)(uint64_t)amount,
		 amount, units[unit]);
	return result;
}

/* NULL gives null. JSON has no way to carry what is not UTF-8, so that is escaped as on a terminal. */
json_t *json_text(const char *text)
{
	json_t *string = text ? json_string(text) : json_null();

	if (!string) {
		char *safe = need(oz_printable(text));

		string = need(json_string(safe));
		free(safe);
	}
	return string;
}

json_t *pack(const char *format, ...)
{
	json_t *value;
	va_list args;

	va_start(args, format);
	value = json_vpack_ex(NULL, 0, format, args);
	va_end(args);
	return need(value);
}

/* Takes @item over. */
void append(json_t *array, json_t *item)
{
	need(json_array_append_new(array, item) ? NULL : array);
}

/* Takes @value over. One line of ASCII, so that it is safe on a terminal too. */
void print_json(json_t *value)
{
	char *text = need(json_dumps(value, JSON_ENSURE_ASCII));

	/* The one control character that JSON leaves alone. */
	for (const char *next = text; *next; next++)
		*next == '\x7f' ? fputs("\\u007f", stdout) : putchar(*next);
	putchar('\n');
	free(text);
	json_decref(value);
}

static void draw_bar(uint64_t done, uint64_t total, void *unused)
{
	static int drawn = -1;
	int percent = total ? (int)(100 * done / total) : 100, width = (int)strlen(BAR);

	(void)unused;
	if (total < LONG_WORK_BYTES || done == total) {
		erase_bar();
	} else if (percent != drawn) {
		fprintf(stderr, "\r[%-*.*s] %2d%% of %s", width, width * percent / 100, BAR, percent,
			human(total).text);
		bar_is_showing = true;
	}
	drawn = percent;
}

void show_progress(void)
{
	if (isatty(STDERR_FILENO))
		oz_progress_watch(draw_bar, NULL);
}
