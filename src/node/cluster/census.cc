#include "node/cluster/census.h"

#include <algorithm>
#include <utility>

#include "base/mutex.h"
#include "base/text.h"

namespace synod {
namespace {

using std::chrono::milliseconds;

// Gathers the answers as they come, in rounds, and merges them on the notifier's thread, which no
// disk holds up.
class CensusTaker : public std::enable_shared_from_this<CensusTaker> {
 public:
  CensusTaker(const ClusterEnv& env, Function<void(Result<Census>)> done)
      : env_(env),
        began_(env.Now()),
        view_(env.snapshot()),
        done_(std::move(done)),
        awaited_(1 + view_.peers.size()) {}

  void Start(Duration timeout) {
    std::vector<NodeId> nodes{env_.self()};
    for (const PeerStatus& peer : view_.peers) nodes.push_back(peer.id);
    routing::Request request;
    request.mutable_inventory();
    for (const NodeId node : nodes) {
      env_.routing.CallNode(node, request, timeout, [self = shared_from_this()](Answer answer) {
        self->OnAnswer(std::move(answer));
      });
    }
  }

 private:
  void OnAnswer(Answer answer) {
    MutexLock lock(mutex_);
    if (answer.status.ok()) answers_[answer.from] = std::move(*answer.response.mutable_inventory());
    if (--awaited_ != 0) return;
    lock.Unlock();
    env_.node.notifier.Post([self = shared_from_this()] { self->Merge(); });
  }

  void Merge() {
    if (env_.node.halted) return done_(Status(StatusCode::kStopped, "the node has stopped"));
    Census census{.view = std::move(view_), .retired = env_.roster()->retired};
    for (std::uint64_t id = 0; id < env_.node.options.group_count; ++id) {
      census.groups.emplace_hint(census.groups.end(), GroupId{id}, Census::Group{});
    }
    MutexLock lock(mutex_);
    for (auto& [node, inventory] : answers_) census.Add(node, std::move(inventory));
    lock.Unlock();
    census.AddDropped(env_.Now() - began_);
    done_(std::move(census));
  }

  const ClusterEnv& env_;
  const Time began_;
  NodeStatusSnapshot view_;
  Function<void(Result<Census>)> done_;
  Mutex mutex_;
  std::size_t awaited_ SYNOD_GUARDED_BY(mutex_);
  std::map<NodeId, routing::Inventory> answers_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace

void Census::Add(NodeId node, routing::Inventory inventory) {
  for (const routing::Inventory::Group& told : inventory.groups()) {
    Group& group = groups[GroupId{told.id()}];
    const std::uint64_t version = told.members().version();
    if (version > group.layout.members.version) {
      group.layout = {FromWire(told.members()), NodeId{told.arriving()}, NodeId{told.preferred()}};
      group.master = {};
    }
    if (told.leads() && version == group.layout.members.version) group.master = node;
    group.commands = std::max(group.commands, told.commands());
    if (inventory.awaits_readmission() && !told.refuses()) group.regained_by.push_back(node);
    // A node that is arriving says more about the move than any other.
    if (told.has_trouble() && (group.trouble.ok() || node == group.layout.arriving)) {
      group.troubled_node = node;
      group.trouble = FromWire(told.trouble());
    }
  }
  kept[node] = inventory.groups_size();
  inventory.clear_groups();
  nodes[node] = std::move(inventory);
}

void Census::AddDropped(Duration duration) {
  const Duration longest = duration + duration / 10;  // By a clock that runs faster.
  for (auto& [node, inventory] : nodes) {
    for (const routing::Inventory::Dropped& dropped : inventory.dropped()) {
      if (Duration(dropped.ago_ns()) > longest) continue;
      groups.try_emplace(GroupId{dropped.id()}, Group{{FromWire(dropped.members())}});
    }
    inventory.clear_dropped();
  }
}

std::optional<milliseconds> Census::SilenceOf(NodeId node) const {
  std::optional<milliseconds> shortest;
  for (const auto& [id, inventory] : nodes) {
    for (const routing::Inventory::Silent& silent : inventory.silent()) {
      if (NodeId{silent.node()} != node || !silent.has_for_ms()) continue;
      shortest = std::min(shortest.value_or(milliseconds::max()), milliseconds(silent.for_ms()));
    }
  }
  return shortest;
}

bool Census::IsHeard(NodeId node) const {
  return nodes.contains(node) || std::ranges::any_of(nodes, [&](const auto& entry) {
           return std::ranges::count(entry.second.heard(), node.value()) != 0;
         });
}

Status Census::CheckComplete() const {
  // The nodes that have not answered, with the fewest members that any report gives for their
  // created groups. A node that was down has an older report than the others.
  std::map<NodeId, std::uint32_t> absent;
  const auto note = [&](NodeId node, std::uint32_t members) {
    if (members == 0 || nodes.contains(node)) return;
    std::uint32_t& fewest = absent.try_emplace(node, members).first->second;
    fewest = std::min(fewest, members);
  };
  // Release 1.0 does not say whether it holds created groups. It may, if the cluster has any.
  const bool has_created = !groups.empty() && groups.rbegin()->first >= kFirstCreatedGroup;
  for (std::size_t i = 0; i < view.peers.size(); ++i) {
    const PeerStatus& peer = view.peers[i];
    if (peer.up) note(peer.id, view.standings[i].fewest_members);
    if (has_created && peer.release == ReleaseName(0) &&
        std::ranges::count(retired, peer.id) == 0) {
      note(peer.id, 1);
    }
  }
  for (const auto& [id, inventory] : nodes) {
    for (const routing::Inventory::Silent& silent : inventory.silent()) {
      note(NodeId{silent.node()}, silent.fewest_members());
    }
  }
  std::vector<NodeId> holders;
  for (const auto& [node, fewest] : absent) {
    if (fewest <= absent.size()) holders.push_back(node);
  }
  if (holders.empty()) return Status::Ok();
  return Error(StatusCode::kNotReady, "nodes that have not answered may be alone in holding some ",
               "created group: ", Join(holders),
               ". Start them on release 1.1 or later, or decommission them");
}

void TakeCensus(const ClusterEnv& env, Duration timeout, Function<void(Result<Census>)> done) {
  std::make_shared<CensusTaker>(env, std::move(done))->Start(timeout);
}

}  // namespace synod
