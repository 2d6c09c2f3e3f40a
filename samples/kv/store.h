// The state machine: one group's keys, in memory.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "synod/state_machine.h"

namespace kv {

inline constexpr synod::Smid kStoreSmid{1};

// The most that APPEND can build. Replicas must agree on it, so it is not an option.
inline constexpr std::size_t kMaxValueBytes = std::size_t{16} << 20;

// An answer to a query ends with the reply that takes it past this size.
inline constexpr std::size_t kAnswerBytes = std::size_t{1} << 20;

class Store final : public synod::StateMachine {
 public:
  // Takes a record of a write and returns the reply for the client. A record that it cannot read is
  // an error, which holds the group back on this node: skipping it would make the replicas differ.
  synod::Result<std::string> Execute(const synod::Command& command) override;

  // Takes a kGet record. Returns kReplies for the first key and as many more as kAnswerBytes
  // allows.
  synod::Result<std::string> Query(std::string_view query) const override;

  synod::Result<synod::Snapshot> TakeSnapshot() override;
  synod::Status Restore(synod::SnapshotReader& in) override;

 private:
  std::string Set(const std::string& key, std::string_view value);
  std::string Del(const std::vector<std::string_view>& keys);
  std::string Incr(const std::string& key);
  std::string Append(const std::string& key, std::string_view suffix);

  std::unordered_map<std::string, std::string> values_;
};

}  // namespace kv
