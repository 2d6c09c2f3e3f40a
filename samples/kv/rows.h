// How a group's state is laid out in the keys of the LevelDB plugin.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "synod/plugins/leveldb.h"

namespace kv {

using synod::DecodeNumber;
using synod::EncodeNumber;
using synod::kNumberBytes;

// The kinds of row, each with its names and their values. Times are milliseconds since 1970, in 8
// bytes.
enum class Space : char {
  kValue = 'd',     // key: its value
  kDeadline = 'e',  // key: its deadline
  kQueue = 'f',     // deadline, key: nothing
  kHome = 'h',      // key: nothing. Only release 1.0 writes it, and nothing here reads it.
  kWatch = 'i',     // when it lapses, key: the position that made it. "": a time, a name.
  kGroup = 'm',     // "clock": a time. "sealed": nothing. See Keyspace::Seal.
};

inline std::string Row(Space space, std::string_view name = "") {
  return std::string(1, static_cast<char>(space)).append(name);
}

// The format that a release must know to read a row. Release 1.0 knows 1 and 2.
inline std::uint32_t FormatOf(std::string_view row) {
  switch (static_cast<Space>(row.empty() ? '\0' : row.front())) {
    case Space::kValue:
      return 1;
    case Space::kDeadline:
    case Space::kQueue:
    case Space::kHome:
    case Space::kGroup:
      return 2;
    case Space::kWatch:
      return 3;
  }
  return UINT32_MAX;
}

inline synod::LevelDbOptions DatabaseOptions(std::string directory = "kv") {
  return {.directory = std::move(directory), .version = 3, .version_of = FormatOf};
}

}  // namespace kv
