// The one encoding of commands, queries, answers and snapshots:
//
//   version (1 byte, now 1) | kind (1 byte) | any number of: length (4 bytes, little-endian), bytes
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "synod/status.h"

namespace kv {

// The numbers are stored in logs and snapshots. Never change or reuse one.
enum class Kind : std::uint8_t {
  kSet = 1,      // key, value
  kDel = 2,      // keys
  kIncr = 3,     // key
  kAppend = 4,   // key, suffix
  kGet = 5,      // keys
  kReplies = 6,  // replies in the Redis protocol
  kEntries = 7,  // key, value, key, value, ...
};

struct Record {
  Kind kind;
  std::vector<std::string_view> fields;
};

std::string Encode(const Record& record);

// The fields point into `bytes`. The kind is not checked.
synod::Result<Record> Decode(std::string_view bytes);

}  // namespace kv
