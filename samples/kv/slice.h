// Walks through a group's keys a slice at a time, because it executes nothing during a query.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "synod/plugins/leveldb.h"

namespace kv {

// Visits the keys with `prefix` from `from` on, expired ones too but no bookmarks. It stops before
// a key for which `visit` returns false, after `max_keys`, or at the limits in listing.h. Returns a
// short string from which to go on, or nothing at the end.
std::optional<std::string> VisitSlice(const synod::Keys& rows, std::string_view prefix,
                                      std::string_view from, std::size_t max_keys,
                                      const std::function<bool(std::string_view key)>& visit);

}  // namespace kv
