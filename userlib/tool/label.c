// SPDX-License-Identifier: MIT
#include <limits.h>
#include <unistd.h>

#include "tool.h"

static char bytes[OZ_LABEL_MAX];

static enum status write_raw(char **args)
{
	int32_t size;

	if (args[1])
		die(STATUS_USAGE, "--raw takes one file, since nothing would part the labels");
	if (options.json || isatty(STDOUT_FILENO))
		die(STATUS_USAGE,
		    "a raw label is binary: send it to a file or a pipe, without --json");
	size = oz_save_label(args[0], bytes, sizeof(bytes));
	must(size >= 0);
	fwrite(bytes, 1, (size_t)size, stdout);
	return STATUS_OK;
}

static void print_label(const char *path, size_t size)
{
	char *text = escape_bytes(bytes, size);

	print("%s: ", path);
	if (size)
		print_escaped("\"%s\"", text);
	else
		print("no label");
	putchar('\n');
	free(text);
}

static enum status label(char **args)
{
	enum status status = STATUS_OK;
	json_t *labels;

	if (options.raw)
		return write_raw(args);

	labels = pack("[]");
	for (; *args; args++) {
		int32_t size = oz_save_label(*args, bytes, sizeof(bytes));

		if (size < 0) {
			complain("%s", oz_last_error());
			status = STATUS_FAILED;
		} else if (options.json) {
			append(labels, pack("{so si so}", "file", json_text(*args), "size", size,
					    "label", json_bytes(bytes, (size_t)size)));
		} else {
			print_label(*args, (size_t)size);
		}
	}
	if (options.json)
		print_json(pack("{sO}", "labels", labels));
	json_decref(labels);
	return status;
}

const struct verb label_verb = {
	"label", " FILE... [--raw]", "Show the labels of saves",
	"Only the head of each file is read, so the rest may yet be damaged. It goes on past a\n"
	"file that it cannot read, and then exits with 3. --raw writes the bytes of one label.\n\n"
	"Examples:\n  objzone label saves/*.ozs\n  objzone label quick.ozs --raw >thumbnail.png\n",
	"r", 1, INT_MAX, label
};
