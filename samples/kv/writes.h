// What each logged command does to a group's keys.
#pragma once

#include <cstddef>
#include <string>

#include "kv/keyspace.h"
#include "kv/record.h"

namespace kv {

// The most that APPEND can build. Replicas must agree on it, so it is not an option.
inline constexpr std::size_t kMaxValueBytes = std::size_t{16} << 20;

// Takes the kinds up to kSeal, and returns the reply for the client. It fails only with Unexpected.
synod::Result<std::string> Apply(Keyspace& keys, const Record& command, Millis now);

// The failure for a record that this release cannot execute.
synod::Status Unexpected(const Record& record);

}  // namespace kv
