// SPDX-License-Identifier: MIT
/* A heap as SVG. Each cell is a column, filled from the bottom with its layers. */
#include <sys/param.h>

#include "heap.h"

#define LEFT		96
#define TOP		68
#define CELL_WIDTH	6
#define CELL_HEIGHT	20
#define ROW_PITCH	24
#define LINE_PITCH	20
#define MARGIN		16
#define FREE_COLOUR	"#eceff1"

/* The first six stay apart under the common kinds of colour blindness. */
static const char *const colours[LAYERS] = {
	"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7a5c00",
	[OTHER] = "#607d8b", [CACHED] = "#f0e442", [DAMAGED] = "#d50000",
};

/* At most @room characters of it. */
static void print_text(const char *text, int room)
{
	char *escaped = escape(text), *safe = need(oz_printable(escaped));

	for (const char *next = safe; *next; next++) {
		if ((*next & 0xc0) != 0x80 && !room--) {
			fputs("…", stdout);
			break;
		}
		strchr("<>&", *next) ? printf("&#%d;", *next) : putchar(*next);
	}
	free(safe);
	free(escaped);
}

static void print_row(const struct picture *picture, uint32_t row)
{
	uint32_t top = TOP + row * ROW_PITCH;

	printf("<text x='%d' y='%u' font-family='monospace'>%08x</text>\n", MARGIN, top + 14,
	       row * picture->columns * picture->cell_bytes);
	printf("<rect x='%d' y='%u' width='%u' height='%d' fill='" FREE_COLOUR "'/>\n", LEFT, top,
	       picture->columns * CELL_WIDTH, CELL_HEIGHT);

	for (uint32_t column = 0; column < picture->columns; column++) {
		const uint32_t *cell = picture->cells[row * picture->columns + column];
		double filled = 0;

		for (int layer = 0; layer < LAYERS; layer++) {
			double share = (double)CELL_HEIGHT * cell[layer] / picture->cell_bytes;
			/* However little there is, it shows. */
			double height = MAX(share, layer == DAMAGED ? CELL_HEIGHT / 2.0 : 1);

			if (!cell[layer])
				continue;
			printf("<rect x='%u' y='%.1f' width='%d' height='%.1f' fill='%s'/>\n",
			       LEFT + column * CELL_WIDTH, top + MAX(CELL_HEIGHT - filled - height, 0),
			       CELL_WIDTH, height, colours[layer]);
			filled += share;
		}
	}
}

static void print_key(uint32_t top, const char *colour, uint64_t bytes, const char *label)
{
	printf("<rect x='%d' y='%u' width='12' height='12' fill='%s'/>\n", LEFT, top, colour);
	printf("<text x='%d' y='%u' text-anchor='end'>%s</text>\n", LEFT + 88, top + 11,
	       human(bytes).text);
	printf("<text x='%d' y='%u'>", LEFT + 100, top + 11);
	print_text(label, 55);
	puts("</text>");
}

void print_svg(const struct picture *picture, const char *title)
{
	static const char *const labels[] = { "other objects", "held back", "damaged" };
	uint32_t top = TOP + picture->rows * ROW_PITCH + MARGIN, keys = 1, width, height;

	for (int layer = 0; layer < LAYERS; layer++)
		keys += !!picture->totals[layer];
	width = LEFT + picture->columns * CELL_WIDTH + MARGIN;
	height = top + keys * LINE_PITCH + MARGIN;

	printf("<svg xmlns='http://www.w3.org/2000/svg' width='%u' height='%u' viewBox='0 0 %u %u' "
	       "font-family='sans-serif' font-size='12' fill='#212121' shape-rendering='crispEdges'>\n"
	       "<rect width='100%%' height='100%%' fill='white'/>\n"
	       "<text x='%d' y='28' font-size='16' font-weight='bold'>", width, height, width, height,
	       MARGIN);
	print_text(title, 50);
	printf("</text>\n<text x='%d' y='50'>%" PRIu64 " objects in the lowest %s of %s. "
	       "Each column is %s.</text>\n", MARGIN, picture->stat.objects,
	       human(picture->stat.high_water).text, human(picture->stat.size).text,
	       human(picture->cell_bytes).text);

	for (uint32_t row = 0; row < picture->rows; row++)
		print_row(picture, row);
	for (int layer = 0; layer < LAYERS; layer++) {
		if (!picture->totals[layer])
			continue;
		print_key(top, colours[layer], picture->totals[layer],
			  layer < TOP_TYPES ? picture->types[layer].name : labels[layer - TOP_TYPES]);
		top += LINE_PITCH;
	}
	print_key(top, FREE_COLOUR, picture->stat.free_bytes, "free");
	puts("</svg>");
}
