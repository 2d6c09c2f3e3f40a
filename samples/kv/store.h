// The state machine: one group's keys, on disk.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kv/shard.h"
#include "synod/state_machine.h"

namespace kv {

inline constexpr synod::Smid kStoreSmid{1};

// The most that APPEND can build. Replicas must agree on it, so it is not an option.
inline constexpr std::size_t kMaxValueBytes = std::size_t{16} << 20;

// An answer to a query ends with the reply that takes it past this size.
inline constexpr std::size_t kAnswerBytes = std::size_t{1} << 20;

class Store final : public synod::OnDiskStateMachine {
 public:
  Store(std::shared_ptr<Database> database, synod::GroupId group)
      : shard_(std::move(database), group) {}

  // Takes a record of a write and returns the reply for the client. A record that it cannot read is
  // an error, which holds the group back on this node: skipping it would make the replicas differ.
  synod::Result<std::string> Execute(const synod::Command& command) override;

  // Takes a kGet record. Returns kReplies for the first key and as many more as kAnswerBytes
  // allows.
  synod::Result<std::string> Query(std::string_view query) const override;

  synod::Result<synod::Position> StoredPosition() override { return shard_.LoadPosition(); }
  synod::Status EndBatch() override { return shard_.Flush(); }
  synod::Status MakeDurable() override { return shard_.Sync(); }
  synod::Result<synod::Snapshot> TakeSnapshot() override { return shard_.TakeSnapshot(); }
  synod::Status Restore(synod::SnapshotReader& in) override { return shard_.Restore(in); }

 private:
  // Each reads all that it needs before it changes anything, because only reading can fail.
  synod::Result<std::string> Apply(std::string_view bytes);
  synod::Result<std::string> Del(const std::vector<std::string_view>& keys);
  synod::Result<std::string> Incr(std::string_view key);
  synod::Result<std::string> Append(std::string_view key, std::string_view suffix);

  Shard shard_;
};

}  // namespace kv
