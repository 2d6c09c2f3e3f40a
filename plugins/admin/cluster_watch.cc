#include "cluster_watch.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "group_health.h"

namespace synod::admin {
namespace {

// A node of release 1.0 answers no census, but its fellow members know what it leads.
void AddSilentMasters(const PNode& node, ClusterStatus& status) {
  if (std::ranges::none_of(status.nodes, IsSilent)) return;
  for (ClusterGroup& group : status.groups) {
    if (group.master != NodeId{}) continue;
    const Result<GroupStatus> own = node.GetGroupStatus(group.id);
    if (!own.ok() || own.value().error.code() == StatusCode::kNotMember) continue;
    const auto master = std::ranges::find(status.nodes, own.value().master, &ClusterNode::id);
    if (master == status.nodes.end() || !IsSilent(*master)) continue;
    group.master = master->id;
    ++master->masters;
  }
}

}  // namespace

struct ClusterWatch::Shared {
  std::mutex mutex;
  std::condition_variable ended;
  std::optional<std::chrono::steady_clock::time_point> asking_since;
  std::shared_ptr<const ClusterReading> latest;
  Status failure;  // Of the last census.
};

ClusterWatch::ClusterWatch(PNode& node) : node_(node), shared_(std::make_shared<Shared>()) {}

Result<std::shared_ptr<const ClusterReading>> ClusterWatch::Look(
    std::chrono::milliseconds max_age) {
  const auto oldest = std::chrono::steady_clock::now() - max_age;
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  while (shared.latest == nullptr || shared.latest->began < oldest) {
    const auto began = shared.asking_since.value_or(std::chrono::steady_clock::now());
    if (!std::exchange(shared.asking_since, began)) {
      lock.unlock();  // A refusal can call back inside the call.
      Ask(began);
      lock.lock();
    }
    const auto has_ended = [&] { return shared.asking_since != began; };
    if (!shared.ended.wait_until(lock, began + kNodePatience, has_ended)) {
      return Status(StatusCode::kDeadlineExceeded,
                    "this node is too busy or stuck to ask the cluster; try another");
    }
    if (!shared.failure.ok()) return shared.failure;
  }
  return shared.latest;
}

void ClusterWatch::Ask(std::chrono::steady_clock::time_point began) {
  const auto take = [&node = node_, shared = shared_, began](Result<ClusterStatus> status) {
    if (status.ok()) AddSilentMasters(node, status.value());
    const std::lock_guard lock(shared->mutex);
    shared->failure = status.status();
    if (status.ok()) {
      shared->latest =
          std::make_shared<const ClusterReading>(ClusterReading{std::move(status).value(), began});
    }
    shared->asking_since.reset();
    shared->ended.notify_all();
  };
  node_.GetClusterStatusAsync(take, {.timeout = kPeerPatience});
}

}  // namespace synod::admin
