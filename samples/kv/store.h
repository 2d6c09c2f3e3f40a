// The state machine: one group's keys, on disk.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "kv/keyspace.h"
#include "kv/large_values.h"
#include "kv/listing.h"
#include "kv/question.h"
#include "synod/plugins/leveldb.h"

namespace kv {

inline constexpr synod::Smid kStoreSmid{1};

class Store : public synod::LevelDbStateMachine {
 public:
  // Takes a record of a write and returns the reply for the client. It throws at a record that it
  // cannot read, which stops the group on this node: skipping it would make the replicas differ.
  synod::Result<std::string> Apply(const synod::Command& command, synod::Keys& rows) override;

  // The asker's estimate of the time never makes a key expire, since another node's may be behind
  // it. If it has passed a deadline that the last command has not, the group needs a kSweep.
  Findings Inquire(const Inquiry& inquiry) const;

  // Inquire, for a node that is no member of the group, and the queries of listing.h.
  synod::Result<std::string> Answer(std::string_view query, const synod::Keys& rows) const override;

  void Load(const synod::Keys& rows) override;

  // A wake-up is a kSweep. The deadlines are not the plugin's timers, which release 1.0 lacks.
  std::optional<std::chrono::system_clock::time_point> NextWakeUp() const override;
  synod::Status WakeUp(const synod::Command& command) override;

 private:
  Findings Inquire(const Inquiry& inquiry, const synod::Keys& rows) const;
  Page List(const Listing& listing, const synod::Keys& rows) const;

  mutable KeyspaceCache cache_;  // NextWakeUp and counting make it more exact.
  mutable LargeValues large_values_;
};

void RegisterStore(synod::Options& options);

}  // namespace kv
