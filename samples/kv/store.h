// The state machine: one group's keys, on disk.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "kv/agenda.h"
#include "kv/keyspace.h"
#include "kv/large_values.h"
#include "kv/question.h"
#include "kv/shard.h"
#include "synod/state_machine.h"

namespace kv {

inline constexpr synod::Smid kStoreSmid{1};

class Store final : public synod::OnDiskStateMachine {
 public:
  Store(std::shared_ptr<Database> database, std::shared_ptr<Agenda> agenda, synod::GroupId group)
      : group_(group),
        agenda_(std::move(agenda)),
        shard_(std::move(database), group),
        keys_(shard_) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store() override { agenda_->Set(group_, kNever); }

  // Takes a record of a write and returns the reply for the client. It throws at a record that it
  // cannot read, which stops the group on this node: skipping it would make the replicas differ.
  synod::Result<std::string> Execute(const synod::Command& command) override;

  // The asker's estimate of the time never makes a key expire, since another node's may be behind
  // it. If it has passed a deadline that the last command has not, the group needs a kSweep.
  Findings Inquire(const Inquiry& inquiry) const;

  // Inquire, for a node that is no member of the group.
  synod::Result<std::string> Query(std::string_view query) const override;

  // Whether a kSweep at `now` would remove anything. False after a failure.
  bool NeedsSweep(Millis now);

  synod::Result<synod::Position> StoredPosition() override;
  synod::Status EndBatch() override { return shard_.Flush(); }
  synod::Status MakeDurable() override { return shard_.Sync(); }
  synod::Result<synod::Snapshot> TakeSnapshot() override { return shard_.TakeSnapshot(); }
  synod::Result<synod::Digest> TakeDigest() override { return shard_.TakeDigest(); }
  synod::Status Restore(synod::SnapshotReader& in) override;
  synod::Result<std::uint64_t> StoredCluster() override { return shard_.LoadCluster(); }
  synod::Status StoreCluster(std::uint64_t cluster_id) override {
    return shard_.StoreCluster(cluster_id);
  }
  std::string Location() const override { return shard_.path(); }
  synod::Status DeleteFiles() override { return shard_.Delete(); }

 private:
  // Adds one reply, or says why not. Returns the size of the value that it has looked at.
  std::size_t Answer(const Question& question, Millis now, Findings& findings) const;
  synod::Status Load();
  Millis NextSweep();  // Or kNever.
  void UpdateAgenda();

  const synod::GroupId group_;
  const std::shared_ptr<Agenda> agenda_;
  Shard shard_;
  Keyspace keys_;
  mutable LargeValues large_values_;
  Millis on_agenda_ = kNever;
};

}  // namespace kv
