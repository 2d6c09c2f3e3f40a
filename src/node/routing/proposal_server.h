#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "node/routing/routing_env.h"
#include "node/routing/timers.h"

namespace synod {

// A member's part in routed proposals. At the master it gives each run to the group, and then sends
// its origin the outcomes as the replica executes them. Loop only.
class ProposalServer {
 public:
  ProposalServer(const RoutingEnv& env, Timers& timers) : env_(env), timers_(timers) {}

  // An empty `run` only asks for the outcomes that this replica has kept, and any member answers.
  void OnProposals(NodeId from, StartId start, GroupId id, const routing::Proposals& proposals,
                   const Value& run);

  // The replica has executed more, or may have another master.
  void OnReplicaNews(GroupId id);

 private:
  // A node that awaits the outcomes from `next` up to `end`.
  struct Watcher {
    NodeId node;
    StartId start;
    DirectoryId directory;
    std::uint64_t start_count = 0;
    std::uint64_t next = 0;
    std::uint64_t end = 0;
  };
  struct Watch {
    Ballot ballot;  // Under which the runs were taken. They are dropped when it ends.
    std::vector<Watcher> watchers;
    Time resume_at{};  // After a pause for a node whose queue is full.
  };

  bool SendPage(GroupId id, RoutedOutcomes& kept, Watcher& watcher);
  void Refuse(GroupId id, const Watcher& watcher);

  const RoutingEnv& env_;
  Timers& timers_;
  std::map<GroupId, Watch> watches_;
};

}  // namespace synod
