// How many keys a replica has, for DBSIZE. As in Redis, an expired one counts until it is removed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "synod/plugins/leveldb.h"

namespace kv {

// It counts only when asked, a slice at a time, and writes keep what has been counted exact. That
// costs them a read, so it gives the count up once they have cost more than counting again would.
// It is no replicated state: each replica has its own.
class KeyCount {
 public:
  // Counts one more slice. Nothing if there are more.
  std::optional<std::uint64_t> Advance(const synod::Keys& rows);

  // Call it before the key's row is written or deleted.
  void BeforeWrite(const synod::Keys& rows, std::string_view key, bool will_exist);

 private:
  std::optional<std::string> next_ = "";  // The keys before it are counted. None if all are.
  std::uint64_t count_ = 0;
  std::uint64_t reads_since_asked_ = 0;
};

}  // namespace kv
