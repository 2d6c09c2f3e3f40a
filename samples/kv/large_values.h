#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "kv/keyspace.h"

namespace kv {

// The sizes of the large values that reads have met since the group's last command. LevelDB cannot
// tell a size without loading the value. Hundreds of clients that each had one loaded, only to
// learn that they must wait for memory, would keep the group from serving others.
class LargeValues {
 public:
  void Note(const Item& item) {
    if (!item.value || item.value->size() < kLeastBytes) return;
    if (item.key.size() > kMaxKeyBytes || known_.size() >= kMaxCount) return;
    known_[std::string(item.key)] = {item.value->size(), item.deadline};
  }

  // Zero if it is not known, or the key may have expired at `now`.
  std::size_t SizeOf(const std::string& key, Millis now) const {
    const auto found = known_.find(key);
    if (found == known_.end()) return 0;
    const auto [size, deadline] = found->second;
    return deadline != kNever && deadline < now ? 0 : size;
  }

  void Forget() { known_.clear(); }

 private:
  static constexpr std::size_t kLeastBytes = std::size_t{256} << 10;
  static constexpr std::size_t kMaxKeyBytes = 1024;
  static constexpr std::size_t kMaxCount = 256;

  struct Known {
    std::size_t size;
    Millis deadline;
  };
  std::map<std::string, Known> known_;
};

}  // namespace kv
