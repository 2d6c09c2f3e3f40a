// What the records of WATCH and EXEC do to a group's keys.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "kv/keyspace.h"
#include "kv/record.h"

namespace kv {

// The most that the values written by one transaction may have in the end. Replicas must agree on
// it, so it is not an option.
inline constexpr std::size_t kMaxTransactionValueBytes = std::size_t{32} << 20;

// The result of a kExec whose reply would pass the limit in its record. It has changed nothing.
inline constexpr std::string_view kReplyTooLarge =
    "-EXECABORT Transaction discarded because of: a reply may have 32 MiB\r\n";

// Returns a kWatch record whose fields are the keys' tokens, which a kWatched takes.
std::string ApplyWatch(Keyspace& keys, const Record& command, synod::Position position, Millis now);

// Returns the reply for the client. It fails only for a record that it cannot read.
synod::Result<std::string> ApplyExec(Keyspace& keys, const Record& command, Millis now);

}  // namespace kv
