#include "synod/testing/test_cluster.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "cluster_checks.h"
#include "cluster_host.h"
#include "scratch_directory.h"
#include "wording.h"

namespace synod::testing {
namespace {

constexpr int kMaxTestNodes = 64;  // As many as Options::members takes.

Status NoSuchNode(NodeId id) {
  return {StatusCode::kInvalidArgument, Words("the cluster has no node ", id)};
}

}  // namespace

class TestCluster::Impl {
 public:
  explicit Impl(TestClusterOptions options)
      : options_(std::move(options)), network_(options_.seed) {}

  const TestClusterOptions& options() const { return options_; }
  const MemoryNetwork& network() const { return network_; }

  std::vector<NodeId> ids() const {
    const std::lock_guard lock(mutex_);
    std::vector<NodeId> ids;
    while (ids.size() < hosts_.size()) ids.emplace_back(ids.size() + 1);
    return ids;
  }

  ClusterHost* Find(NodeId id) const {
    const std::lock_guard lock(mutex_);
    return id.value() - 1 < hosts_.size() ? hosts_[id.value() - 1].get() : nullptr;
  }

  // One beyond the founders joins.
  ClusterHost& AddHost() {
    const int number = static_cast<int>(hosts_.size()) + 1;
    Options base;
    base.node_id = NodeId{number};
    base.join = number > options_.nodes;
    for (int id = 1; id <= std::max(number, options_.nodes); ++id) {
      base.members.push_back({NodeId{id}, Words("node-", id)});
    }
    const std::lock_guard lock(mutex_);
    return *hosts_.emplace_back(std::make_unique<ClusterHost>(
        std::move(base), Words(directory_.path(), '/', number), network_));
  }

  ClusterChecks Checks(const ClusterWaitOptions& wait) const {
    ClusterChecks::Nodes nodes;
    std::set<Smid> smids;
    for (const std::unique_ptr<ClusterHost>& host : hosts_) {
      if (const std::shared_ptr<PNode> node = host->node()) nodes[node->id()] = node;
      smids.insert(host->smids().begin(), host->smids().end());
    }
    return {std::move(nodes), {smids.begin(), smids.end()}, options_, wait};
  }

 private:
  const TestClusterOptions options_;
  const ScratchDirectory directory_;
  const MemoryNetwork network_;
  mutable std::mutex mutex_;  // Lets other threads look at `hosts_` while it grows.
  std::vector<std::unique_ptr<ClusterHost>> hosts_;
};

Result<std::unique_ptr<TestCluster>> TestCluster::Start(TestClusterOptions options) {
  const int nodes = options.nodes;
  if (nodes < 1 || nodes > kMaxTestNodes) {
    return Status(StatusCode::kInvalidArgument,
                  Words("nodes is ", nodes, ", but must be from 1 to ", kMaxTestNodes));
  }
  std::unique_ptr<Impl> impl;
  try {
    impl = std::make_unique<Impl>(std::move(options));
  } catch (const std::system_error& error) {
    return Status(StatusCode::kIoError, error.what());
  }
  for (int i = 0; i < nodes; ++i) {
    if (Status started = impl->AddHost().Start(impl->options()); !started.ok()) return started;
  }
  if (Status ready = impl->Checks({}).AwaitConvergence(); !ready.ok()) return ready;
  return std::unique_ptr<TestCluster>(new TestCluster(std::move(impl)));
}

TestCluster::TestCluster(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
TestCluster::~TestCluster() {
  // Callbacks that this ends may still ask for a node.
  for (const NodeId id : ids()) impl_->Find(id)->Crash();
}

std::vector<NodeId> TestCluster::ids() const { return impl_->ids(); }

std::shared_ptr<PNode> TestCluster::node(NodeId id) const {
  const ClusterHost* host = impl_->Find(id);
  return host == nullptr ? nullptr : host->node();
}

Result<NodeId> TestCluster::AddNode() {
  if (ids().size() == kMaxTestNodes) {
    return Status(StatusCode::kInvalidArgument,
                  Words("there are ", kMaxTestNodes, " nodes already"));
  }
  if (Status started = impl_->AddHost().Start(impl_->options()); !started.ok()) return started;
  return ids().back();
}

Status TestCluster::Crash(NodeId id) {
  ClusterHost* host = impl_->Find(id);
  if (host == nullptr) return NoSuchNode(id);
  host->Crash();
  return Status::Ok();
}

Status TestCluster::Stop(NodeId id) {
  ClusterHost* host = impl_->Find(id);
  return host == nullptr ? NoSuchNode(id) : host->Stop();
}

Status TestCluster::Restart(NodeId id) {
  if (Status stopped = Stop(id); !stopped.ok()) return stopped;
  return impl_->Find(id)->Start(impl_->options());
}

Status TestCluster::Wipe(NodeId id) {
  ClusterHost* host = impl_->Find(id);
  return host == nullptr ? NoSuchNode(id) : host->Wipe();
}

Status TestCluster::Partition(const std::vector<NodeId>& side) {
  for (const NodeId id : side) {
    if (impl_->Find(id) == nullptr) return NoSuchNode(id);
  }
  for (int number = 1; number <= kMaxTestNodes; ++number) {  // Nodes added later are outside too.
    const NodeId outside{number};
    if (std::ranges::count(side, outside) != 0) continue;
    for (const NodeId inside : side) {
      impl_->network().Cut(inside, outside);
      impl_->network().Cut(outside, inside);
    }
  }
  return Status::Ok();
}

Status TestCluster::Cut(NodeId from, NodeId to) {
  for (const NodeId id : {from, to}) {
    if (impl_->Find(id) == nullptr) return NoSuchNode(id);
  }
  impl_->network().Cut(from, to);
  return Status::Ok();
}

Status TestCluster::SetLoss(double share) {
  if (share >= 0 && share <= 1) {
    impl_->network().SetLoss(share);
    return Status::Ok();
  }
  return {StatusCode::kInvalidArgument, Words("the loss is ", share, ", but must be from 0 to 1")};
}

void TestCluster::Heal() { impl_->network().Heal(); }

Status TestCluster::TrimLogs(const ClusterWaitOptions& options) {
  return impl_->Checks(options).TrimLogs();
}

Result<NodeId> TestCluster::WaitForMaster(GroupId group, const ClusterWaitOptions& options) {
  return impl_->Checks(options).AwaitMaster(group);
}

Status TestCluster::WaitUntilConverged(const ClusterWaitOptions& options) {
  return impl_->Checks(options).AwaitConvergence();
}

Status TestCluster::CheckAgreement(const ClusterWaitOptions& options) {
  return impl_->Checks(options).CheckAgreement();
}

Status TestCluster::CheckRestore(NodeId id, const ClusterWaitOptions& options) {
  if (impl_->Find(id) == nullptr) return NoSuchNode(id);
  if (!node(id)) return {StatusCode::kStopped, Words("node ", id, " is down")};
  if (Status agreed = CheckAgreement(options); !agreed.ok()) return agreed;
  const Result<ClusterChecks::States> before = impl_->Checks(options).StatesOf(id);
  if (!before.ok()) return before.status();
  if (Status taken = impl_->Checks(options).Checkpoint(id); !taken.ok()) return taken;
  if (Status restarted = Restart(id); !restarted.ok()) return restarted;
  if (Status converged = WaitUntilConverged(options); !converged.ok()) return converged;
  const Result<ClusterChecks::States> after = impl_->Checks(options).StatesOf(id);
  if (!after.ok()) return after.status();
  const std::string difference = DifferenceOf(before.value(), after.value());
  if (difference.empty()) return Status::Ok();
  return {StatusCode::kStateMachineError,
          Words("a checkpoint and a restart of node ", id, " have changed ", difference)};
}

}  // namespace synod::testing
