// What the log stores. It gives these bytes no meaning.
#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "synod/types.h"

namespace synod {

// The numbers are stored.
enum class RecordKind : std::uint8_t {
  kEntry = 1,  // A group's value at the instance `key`.
  kState = 2,  // A small fact about a group, named by `key`. It is all in `meta`.
  kTrim = 3,   // The group's entries through the instance `key` are gone, for good.
};

// Of the records with the same kind, group and key, the one appended last counts.
struct Record {
  RecordKind kind = RecordKind::kEntry;
  GroupId group;
  std::uint64_t key = 0;
  std::string meta;  // Under 64 KiB.
  Value value{};
};

}  // namespace synod
