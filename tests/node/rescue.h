// What the tests of backups and of forcing a new cluster share.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "node/backup/force_new_cluster.h"
#include "node/harness.h"

namespace synod::test {

inline constexpr Smid kPlain{2};
inline constexpr Smid kStored{3};

// A journal without snapshots.
class PlainJournal final : public Journal {
 public:
  Result<Snapshot> TakeSnapshot() override { return Status(StatusCode::kUnsupported, "none"); }
};

// Stands for the files of on-disk machines, which outlive their node.
struct Shelf {
  std::mutex mutex;
  std::map<GroupId, std::pair<Position, std::string>> journals;
  bool names_cluster = false;  // Without it they do not say whose they are.
  std::uint64_t cluster = 0;
};

class StoredJournal final : public OnDiskStateMachine {
 public:
  StoredJournal(std::shared_ptr<Shelf> shelf, GroupId group) : shelf_(std::move(shelf)) {
    const std::lock_guard lock(shelf_->mutex);
    state_ = &shelf_->journals[group];
  }

  Result<std::string> Execute(const Command& command) override {
    state_->first = command.position;
    return state_->second += command.value;
  }
  Result<std::string> Query(std::string_view /*query*/) const override { return state_->second; }
  Result<Position> StoredPosition() override { return state_->first; }
  Result<std::uint64_t> StoredCluster() override {
    const std::lock_guard lock(shelf_->mutex);
    return shelf_->cluster;
  }
  Status StoreCluster(std::uint64_t cluster_id) override {
    const std::lock_guard lock(shelf_->mutex);
    if (shelf_->names_cluster) shelf_->cluster = cluster_id;
    return Status::Ok();
  }
  Status MakeDurable() override { return Status::Ok(); }
  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([text = state_->second](SnapshotWriter& out) { return out.Append("t", text); });
  }
  Status Restore(SnapshotReader& in) override {
    *state_ = {in.position(), Must(in.ReadAll("t"))};
    return Status::Ok();
  }

 private:
  std::shared_ptr<Shelf> shelf_;
  std::pair<Position, std::string>* state_;
};

inline std::shared_ptr<Shelf> AddStoredJournal(Options& options) {
  auto shelf = std::make_shared<Shelf>();
  options.RegisterStateMachine(
      kStored, [shelf](GroupId group) { return std::make_unique<StoredJournal>(shelf, group); });
  return shelf;
}

// A path that goes with the cluster.
inline std::string Beside(Cluster& cluster, const std::string& name) {
  return std::filesystem::path(cluster.options(1).data_dir).parent_path() / name;
}

// Starts `id` empty, and has node 1 make it a voter everywhere.
inline void AddEmptyNode(Cluster& cluster, int id) {
  cluster.Wipe(id);
  cluster.options(id).join = true;
  cluster.Start(id);
  ASSERT_TRUE(Eventually([&] {
    const std::vector<PeerStatus> peers = Must(cluster.node(1).GetNodeStatus()).peers;
    return std::ranges::any_of(
        peers, [&](const PeerStatus& peer) { return peer.id == NodeId{id} && peer.can_vote; });
  }));
  Must(cluster.node(1).ChangeAllGroups(MemberChange::AddVoter(NodeId{id})));
}

}  // namespace synod::test
