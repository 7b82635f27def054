// SPDX-License-Identifier: MIT
/* The frame: which objects the text has, blanking those, and carrying what is left. */
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "json.h"

#define SCRATCH (OZ_LOCAL | OZ_ANYWHERE)

/* No stream of zlib's grows by more. */
#define MOST_INFLATION 1032

static int create_file(void)
{
	int fd = memfd_create("objzone", MFD_CLOEXEC);

	if (fd < 0)
		die(STATUS_FAILED, "cannot make a file in memory: %s", strerror(errno));
	return fd;
}

static void *map_file(int fd, size_t size)
{
	void *bytes = ftruncate(fd, (off_t)size) ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return need(bytes == MAP_FAILED ? NULL : bytes);
}

/* Takes @source over. */
struct oz_zone *open_scratch_copy(struct oz_zone *source)
{
	int fd = create_file();
	struct oz_zone *copy;

	must(!oz_save_fd(source, fd));
	oz_close(source);
	lseek(fd, 0, SEEK_SET);
	copy = oz_load_fd(fd, NULL, SCRATCH);
	must(copy);
	close(fd);
	return copy;
}

bool is_editable(const struct oz_block_info *block)
{
	return block->status == OZ_BLOCK_LIVE && block->type < OZ_TYPE_GROUP;
}

/* Returns text to free. */
char *object_id(struct oz_zone *zone, const struct oz_block_info *object)
{
	const struct oz_type_info *type = type_of(zone, object);

	return format("%s#%x", type ? type->name : "bytes", object->object);
}

/* Its size is 0 for plain bytes, and for an empty array. */
struct oz_cursor described_part(struct oz_zone *zone, const struct oz_block_info *object)
{
	struct oz_cursor value = { .zone = zone };

	if (type_of(zone, object))
		must(!oz_cursor_open(zone, object->object, &value));
	return value;
}

/* A link may lead just past the end of what it is for. */
bool find_link_target(struct oz_zone *zone, oz_handle byte, struct oz_block_info *block)
{
	for (uint32_t back = 0; back < 2; back++) {
		if (!oz_block_at(zone, byte - back, block) && block->status == OZ_BLOCK_LIVE && byte - block->object <= block->size)
			return true;
	}
	return false;
}

bool is_tag(const struct oz_cursor *outer, const struct oz_part *part)
{
	const struct oz_field *field;

	if (oz_cursor_form(outer) != OZ_FORM_STRUCT)
		return false;
	field = oz_type_field(outer->zone, OZ_KIND_TYPE(outer->kind), part->key.as.bytes);
	return field->choice && !oz_field_tag(field);
}

static int blank_gap(const struct oz_found *gap, void *unused)
{
	(void)unused;
	for (size_t i = 0; i < size_of(&gap->value); i++)
		((uint8_t *)gap->value.address)[i] &= (uint8_t)~gap->mask;
	return 0;
}

/* Containers keep their lengths and their keys. So they keep their places and their order too, unless they are edited. */
static void blank(const struct oz_cursor *value)
{
	struct oz_part part = { .position = 0 };
	struct oz_scalar text;

	if (is_lock(value)) {
		memset(value->address, 0, size_of(value));
	} else if (value->kind == OZ_TEXT && !value->count) {
		must(oz_cursor_read(value, &text) > 0);
		if (text.length)
			memset((char *)text.as.bytes, 0, text.length);
	} else if (!is_compound(value)) {
		must(!oz_cursor_clear(value));
	} else {
		while (oz_cursor_next(value, &part) > 0) {
			if (!is_tag(value, &part))
				blank(&part.value);
		}
		if (oz_cursor_form(value) == OZ_FORM_STRUCT)
			oz_cursor_scan(value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, blank_gap, NULL);
	}
}

void blank_object(struct oz_zone *zone, const struct oz_block_info *object)
{
	struct oz_cursor value = described_part(zone, object);
	char *bytes = oz_ptr(zone, object->object);

	if (value.size)
		blank(&value);
	/* A page that has not been written takes no memory. */
	for (size_t i = size_of(&value); i < object->size; i++) {
		if (bytes[i])
			bytes[i] = 0;
	}
}

void print_hex(const void *bytes, size_t size)
{
	char *hex = hex_text(bytes, size);

	putchar('"');
	fputs(hex, stdout);
	putchar('"');
	free(hex);
}

void print_frame(struct oz_zone *zone)
{
	int fd = create_file();
	uLongf size, packed_size;
	Bytef *save, *packed;

	must(!oz_save_fd(zone, fd));
	size = (uLongf)lseek(fd, 0, SEEK_CUR);
	save = map_file(fd, size);
	packed_size = compressBound(size);
	packed = need(malloc(packed_size));
	need(compress2(packed, &packed_size, save, size, Z_BEST_SPEED) ? NULL : packed);

	printf("{ \"length\": %lu, \"zlib\": ", size);
	print_hex(packed, packed_size);
	printf(" }");
	free(packed);
	munmap(save, size);
	close(fd);
}

struct oz_zone *load_frame(const struct step *at, json_t *frame, uint64_t size)
{
	uLongf length = (uLongf)json_integer_value(json_object_get(frame, "length"));
	int fd = create_file();
	char *packed, *path = format("/proc/self/fd/%d", fd);
	struct oz_zone *zone;
	size_t packed_size;
	Bytef *save;

	if (!frame)
		refuse(at, "this is missing: start from what 'objzone export' prints");
	check_keys(at, frame, (const char *const[]){ "length", "zlib", NULL });
	packed = bytes_of_hex(at, json_object_get(frame, "zlib"), &packed_size);
	save = length && length / MOST_INFLATION <= packed_size ? map_file(fd, length) : NULL;
	if (!save || uncompress(save, &(uLongf){ length }, (const Bytef *)packed, packed_size))
		refuse(at, "this has been changed: put back what 'objzone export' has printed");
	munmap(save, length);

	zone = oz_load_with(path, NULL, SCRATCH, &(struct oz_load_options){ .size = size });
	accept_call(at, zone);
	free(packed);
	free(path);
	close(fd);
	return zone;
}
