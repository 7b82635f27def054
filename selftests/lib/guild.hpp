// SPDX-License-Identifier: GPL-2.0
// The types of guild.h, in C++.
#ifndef GUILD_HPP
#define GUILD_HPP

#include <objzone.hpp>

struct Item {
	int32_t id;
	oz::string name;
	oz::vector<int16_t> marks;
};
OZ_DESCRIBE(Item, "item", id, name, marks)

struct Guild {
	oz::string motto;
	oz::vector<int32_t> ranks;
	oz::map<oz::string, int32_t> dues;
	oz::map<int64_t, Item> stock;
	oz::vector<Item> bag;
	Item banner;
};
OZ_DESCRIBE(Guild, "guild", motto, ranks, dues, stock, bag, banner)

#endif // GUILD_HPP
