// SPDX-License-Identifier: MIT
/* The host of advisor.py. Its cities are its own. Scripts see proxies of them, and set their taxes. */
#include <objzone/link.h>
#include <objzone/name.h>
#include <objzone/proxy.h>

#include "../demo.h"

#define CITIES 3

enum { OP_END_TURN, OP_QUIT };

struct city_view {
	struct oz_proxy proxy;
	char name[16];
	int32_t people;
	int32_t gold;
};

static const struct oz_field view_fields[] = {
	OZ_FIELD_AS(struct city_view, proxy, "proxy"), OZ_FIELD(struct city_view, name, OZ_STRING),
	OZ_FIELD(struct city_view, people, OZ_I32), OZ_FIELD(struct city_view, gold, OZ_I32),
};

static struct { const char *name; int32_t people, gold; } cities[CITIES] = {
	{ "Visby", 8000, 0 }, { "Riga", 6000, 0 }, { "Bergen", 2000, 0 },
};
static struct city_view *views;

static int fill_view(struct oz_proxy *proxy, void *unused)
{
	struct city_view *view = (struct city_view *)proxy;

	(void)unused;
	snprintf(view->name, sizeof(view->name), "%s", cities[view - views].name);
	view->people = cities[view - views].people;
	view->gold = cities[view - views].gold;
	return 0;
}

static void end_turn(struct oz_zone *zone)
{
	oz_symbol tax_rate = oz_link_import(zone, "tax_rate", "i32(string, i32)");

	for (int i = 0; i < CITIES; i++) {
		union oz_value args[] = { { .string = cities[i].name }, { .i32 = cities[i].people } }, percent;

		must(!oz_link_call(zone, tax_rate, args, 2, &percent, 60000));
		cities[i].gold += cities[i].people * percent.i32 / 100;
		oz_proxy_mark(&views[i].proxy);
	}
}

int main(int argc, char **argv)
{
	struct oz_zone *zone = argc == 2 ? oz_open(argv[1], 0, 0) : NULL;
	struct oz_message request = { .op = OP_END_TURN };
	struct oz_port *port;
	oz_handle array;

	if (argc != 2)
		errx(2, "usage: host ZONE");
	port = zone ? oz_port_open(zone, "host") : NULL;
	must(port && !oz_port_serve(port));
	array = oz_type_alloc_array(zone, OZ_TYPE_REGISTER(zone, "city_view", struct city_view, 0, view_fields), CITIES, OZ_OWNED);
	views = oz_ptr(zone, array);
	must(array && !oz_name_publish(zone, "cities", array));

	while (request.op != OP_QUIT) {
		oz_call_id call = oz_call_receive(port, &request, 60000);

		must(call != 0);
		if (request.op == OP_END_TURN)
			end_turn(zone);
		must(!(request.op == OZ_OP_REFRESH ? oz_proxy_answer(port, call, &request, fill_view, NULL) : oz_call_reply(port, call, NULL)));
	}
	oz_close(zone);
	return 0;
}
