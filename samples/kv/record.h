// The one encoding of commands and queries:
//
//   version (1 byte, now 1) | kind (1 byte) | any number of: length (4 bytes, little-endian), bytes
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "synod/status.h"

namespace kv {

// The numbers are stored in logs. Never change or reuse one; 5 to 8 are retired.
// A release that does not know a kind goes no further, so a new meaning takes a new kind.
// Numbers in fields are decimal.
enum class Kind : std::uint8_t {
  kSet = 1,       // key, value
  kDel = 2,       // keys
  kIncr = 3,      // key
  kAppend = 4,    // key, suffix
  kSetWith = 9,   // key, value, flags, milliseconds
  kMset = 10,     // key, value, key, value, ...
  kMsetNx = 11,   // The same.
  kIncrBy = 12,   // key, amount
  kGetDel = 13,   // key
  kExpire = 14,   // key, flags, milliseconds
  kPersist = 15,  // key
  kSweep = 16,    // Moves the group's clock on, and removes some expired keys.
  kSeal = 17,     // Only release 1.0 proposes it. See Keyspace::Seal.

  // These need kTransactionsVersion.
  kWatch = 18,    // keys
  kExec = 19,     // The most bytes that the reply may have, then records: writes, and those below.
  kWatched = 20,  // key, token from kWatch
  kRead = 21,     // Probe, keys
  kReadArray = 22,  // The same, for MGET.
  kReply = 23,      // The reply of a command that needs no key.

  // Only in queries, which reach no node of release 1.0.
  kInquiry = 24,   // now, limit, all or none, a byte for each key's Probe, keys
  kFindings = 25,  // replies. A group that needs a kSweep first answers with that instead.
  kListing = 26,   // bookmark, pattern, count, limit, now
  kPage = 27,      // keys examined, '+' and where to go on or else nothing, keys. Or kSweep.
  kCount = 28,     // As an answer: the number of keys, once that is known.
};

// Options::application_version. Release 1.0 counts as 0.
inline constexpr std::uint64_t kTransactionsVersion = 1;
inline constexpr std::uint64_t kApplicationVersion = kTransactionsVersion;

// The bits of the flags in kSetWith and kExpire. They are stored too.
enum Flag : std::uint8_t {
  kNx = 1,
  kXx = 2,
  kGt = 4,
  kLt = 8,
  kReturnOld = 16,
  kKeepTtl = 32,
  kFromNow = 64,     // The milliseconds count from the command's time,
  kFromEpoch = 128,  // or from 1970.
};

struct Record {
  Kind kind;
  std::vector<std::string_view> fields;
};

std::string Encode(const Record& record);

// The fields point into `bytes`. The kind is not checked.
synod::Result<Record> Decode(std::string_view bytes);

// For a query or an answer, which `what` names, that has the wrong kind or fields.
synod::Status Unreadable(const std::string& what);

// The keys that a command names.
std::vector<std::string_view> KeysOf(const Record& command);

}  // namespace kv
