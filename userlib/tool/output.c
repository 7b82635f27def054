// SPDX-License-Identifier: MIT
/* Messages, text and JSON. Anyone who can write to a zone chooses the strings in it. */
#include <stdarg.h>
#include <sys/param.h>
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

/* Returns a string to free, and updates @length. Each NUL is written as the @nul_length at @nul. */
static char *double_backslashes(const char *bytes, size_t *length, const char *nul,
				size_t nul_length)
{
	char *text = need(reallocarray(NULL, *length + 1, MAX(nul_length, 2))), *end = text;

	for (size_t i = 0; i < *length; i++) {
		if (bytes[i] == '\\')
			end = stpcpy(end, "\\\\");
		else if (!bytes[i])
			end = mempcpy(end, nul, nul_length);
		else
			*end++ = bytes[i];
	}
	*end = '\0';
	*length = (size_t)(end - text);
	return text;
}

/* Returns a string to free, in which a NUL is written as any other byte that is not printable. */
char *escape_bytes(const char *bytes, size_t length)
{
	/* Made printable, a longer one could be too much for printf(). */
	length = MIN(length, INT32_MAX / 8);
	return double_backslashes(bytes, &length, "\\x00", 4);
}

char *escape(const char *text)
{
	return escape_bytes(text, strlen(text));
}

/* Takes @escaped over. */
static void put(FILE *file, char *escaped)
{
	char *safe = need(oz_printable(escaped));

	fputs(safe, file);
	free(safe);
	free(escaped);
}

static void vprint(const char *format, va_list args)
{
	char *raw = vformat(format, args);

	put(stdout, escape(raw));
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
	vprint(format, args);
	va_end(args);
}

void line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vprint(format, args);
	va_end(args);
	putchar('\n');
}

void print_escaped(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put(stdout, vformat(format, args));
	va_end(args);
}

static void vcomplain(const char *format, va_list args)
{
	fflush(stdout);
	erase_bar();
	fputs("objzone: ", stderr);
	put(stderr, vformat(format, args));
	fputc('\n', stderr);
}

void complain(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vcomplain(format, args);
	va_end(args);
}

void die(enum status status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vcomplain(format, args);
	va_end(args);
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

/* NULL gives null. JSON cannot carry what is not UTF-8, so that is written as on a terminal. */
json_t *json_escaped(const char *text)
{
	json_t *string = text ? json_string(text) : json_null();

	if (!string) {
		char *safe = need(oz_printable(text));

		string = need(json_string(safe));
		free(safe);
	}
	return string;
}

/* JSON has a spelling of its own for a NUL. */
json_t *json_bytes(const char *bytes, size_t length)
{
	size_t doubled_length = length;
	char *text = double_backslashes(bytes, &doubled_length, "", 1);
	json_t *string = json_stringn(text, doubled_length);

	free(text);
	if (string)
		return string;
	text = escape_bytes(bytes, length);
	string = json_escaped(text);
	free(text);
	return string;
}

/* NULL gives null. */
json_t *json_text(const char *text)
{
	return text ? json_bytes(text, strlen(text)) : json_null();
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
void write_json(FILE *file, json_t *value)
{
	char *text = need(json_dumps(value, JSON_ENSURE_ASCII | JSON_ENCODE_ANY));

	/* The one control character that JSON leaves alone. */
	for (const char *next = text; *next; next++)
		*next == '\x7f' ? fputs("\\u007f", file) : putc(*next, file);
	free(text);
	json_decref(value);
}

void print_json(json_t *value)
{
	write_json(stdout, value);
	putchar('\n');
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
