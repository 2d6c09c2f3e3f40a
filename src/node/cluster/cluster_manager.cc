#include "node/cluster/cluster_manager.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "node/cluster/describe_cluster.h"
#include "node/cluster/inventory.h"
#include "node/cluster/roster_editor.h"

namespace synod {

ClusterManager::ClusterManager(NodeResources& node, NodeControl& control, const GroupTable& groups,
                               Routing& routing, Function<NodeStatus()> status)
    : strand_(node.runtime.snapshots),
      env_{node, control, groups, routing, strand_},
      status_(std::move(status)),
      pauses_(node.runtime.notifier),
      coordinator_(env_) {
  using Call = CallServer::Call;
  CallServer& server = routing.server();
  server.Handle(routing::Request::kInventory, [this](const Call&, AnswerCallback respond) {
    ServeInventory(std::move(respond));
  });
  server.Handle(
      routing::Request::kDrain, [&node, &control](const Call& call, AnswerCallback respond) {
        control.peers.set_priority(call.request.drain() ? 0 : node.options.master_priority);
        node.history.Add("node ", node.options.node_id,
                         call.request.drain() ? " is drained of masters" : " may lead again");
        respond({});
      });
  server.Handle(routing::Request::kEditRoster, [this](const Call& call, AnswerCallback respond) {
    EditRoster(env_, EditFor(call.request.edit_roster()), After(env_.Now(), call.timeout),
               [respond = std::move(respond)](Status end) mutable { respond(std::move(end)); });
  });
}

void ClusterManager::ServeInventory(AnswerCallback respond) {
  env_.node.runtime.notifier.Post([this, respond = std::move(respond)]() mutable {
    if (env_.node.halted) return;
    Answer answer;
    routing::Inventory& inventory = *answer.response.mutable_inventory();
    inventory = TakeInventory(env_, status_());
    const GroupPin keeper = env_.groups.PinLiving(kRosterGroup);
    if (auto report = coordinator_.Describe(); report && keeper && keeper->Leads()) {
      *inventory.mutable_coordinator() = *std::move(report);
    }
    respond(std::move(answer));
  });
}

void ClusterManager::GetStatus(Duration timeout, ClusterStatusCallback done) {
  TakeCensus(env_, timeout, [this, done = std::move(done)](const Result<Census>& census) mutable {
    Result<ClusterStatus> status = census.status();
    if (census.ok()) status = DescribeCluster(census.value(), *env_.roster(), env_.self());
    Notifier& notifier = env_.node.notifier;
    notifier.Post([&notifier, done = std::move(done), status = std::move(status)]() mutable {
      notifier.Call(done, std::move(status));
    });
  });
}

GroupMembers ClusterManager::ChooseMembers() {
  const std::shared_ptr<const ClusterRoster> roster = env_.roster();
  std::vector<NodeId> nodes{env_.self()};
  for (const PeerStatus& peer : env_.snapshot().peers) {
    if (peer.up && peer.can_vote && !peer.disk_full) nodes.push_back(peer.id);
  }
  std::erase_if(nodes, [&](NodeId node) { return roster->StateOf(node) != NodeState::kActive; });
  const std::uint64_t seed = HashNumber(++chosen_, env_.node.runtime.seed);
  std::map<std::string, int> crowds;
  GroupMembers members;
  while (!nodes.empty() && members.voters.size() < roster->replicas) {
    const NodeId next = *std::ranges::min_element(nodes, {}, [&](NodeId node) {
      return std::pair(crowds[roster->nodes.at(node).zone], HashNumber(node.value(), seed));
    });
    ++crowds[roster->nodes.at(next).zone];
    members.voters.push_back(next);
    std::erase(nodes, next);
  }
  return members;
}

}  // namespace synod
