// SPDX-License-Identifier: GPL-2.0
// Carries out model_test.c's operations in C++.
#include <iostream>

#include "guild.hpp"

static std::string text_for(uint32_t seed)
{
	std::string text;

	for (uint32_t i = 0; i < seed % 200; i++)
		text += static_cast<char>((seed + i) % 11);
	return text;
}

static void fill(Item &item, int32_t id)
{
	item.id = id;
	item.name = text_for(id);
	item.marks.clear();
	for (int16_t mark = 1; mark <= static_cast<int16_t>(id % 4); mark++)
		item.marks.push_back(mark);
}

static void apply(Guild &guild, const std::string &operation, int32_t a, int32_t b)
{
	if (operation == "set")
		guild.motto = text_for(a);
	else if (operation == "extend")
		guild.motto += text_for(a);
	else if (operation == "append")
		guild.ranks.push_back(b);
	else if (operation == "insert")
		guild.ranks.insert(guild.ranks.begin() + a, b);
	else if (operation == "remove")
		guild.ranks.erase(guild.ranks.begin() + a);
	else if (operation == "charge")
		guild.dues[text_for(a)] = b;
	else if (operation == "waive")
		guild.dues.erase(text_for(a));
	else if (operation == "stock")
		fill(guild.stock[a * 4096LL], b);
	else if (operation == "sell")
		guild.stock.erase(a * 4096LL);
	else if (operation == "pack")
		fill(*guild.bag.emplace(guild.bag.begin() + a), b);
	else if (operation == "drop")
		guild.bag.erase(guild.bag.begin() + a);
	else if (operation == "copy")
		guild.bag[a] = guild.bag[b];
	else
		guild.stock.insert_or_assign(a * 4096LL, guild.bag[b]);
}

int main()
try {
	oz::zone zone("model");
	auto *guild = zone.find<Guild>("guild");
	std::string operation;
	int32_t a, b;

	while (std::cin >> operation >> a >> b) {
		apply(*guild, operation, a, b);
		std::cout << std::endl;
	}
	return 0;
} catch (const std::exception &error) {
	std::cerr << "# " << error.what() << '\n';
	return 1;
}
