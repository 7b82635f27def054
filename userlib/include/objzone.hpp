// SPDX-License-Identifier: MIT
// objzone for C++17: zones, pointers, containers, locks and transactions over the C library's own bytes.
//
//	struct Guild { oz::string motto; oz::vector<int32_t> ranks; oz::map<oz::string, int32_t> dues; };
//	OZ_DESCRIBE(Guild, "guild", motto, ranks, dues)
//
//	oz::zone zone("world", 0, OZ_CREATE);
//	Guild *guild = zone.find_or_make<Guild>("smiths");
//	guild->dues["Ulf"] += 3;
//
// A failure throws oz::error, or std::out_of_range where the standard library would. With exceptions
// off, it gives false, nullptr, end() or an empty range, and oz_last_error() has the cause. What has
// to return a reference then aborts, as an assignment does.
#ifndef OBJZONE_HPP
#define OBJZONE_HPP

#include <objzone/cxx/locks.hpp>
#include <objzone/cxx/patch.hpp>
#include <objzone/cxx/zone.hpp>

#endif // OBJZONE_HPP
