#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "group/checkpointer.h"
#include "group/host.h"
#include "instance/instance.h"

namespace synod {

// Gives replicas that are behind pages of the log, or a checkpoint if those are trimmed, and knows
// what they will need next. It only answers: they set the pace and ask again. Loop only.
class CatchUpServer {
 public:
  CatchUpServer(GroupId group, GroupContext& context, const Instance& instance,
                Checkpointer& checkpointer)
      : group_(group), context_(context), instance_(instance), checkpointer_(checkpointer) {}

  void OnFetch(NodeId from, InstanceId first, Time now);
  void OnCheckpointRequest(NodeId from, Time now);
  void OnBlockRequest(NodeId from, const BlockRequest& request, Time now);

  // Forgets the peers that have fallen silent, and answers those that wait for a checkpoint.
  PeerNeeds Advance(const Applier::Progress& progress, Time now);
  void Stop() { peers_.clear(); }
  bool active() const { return !peers_.empty(); }

 private:
  struct Peer {
    Time expires{};
    InstanceId keep_after = 0;
    bool waiting = false;
    std::shared_ptr<const Checkpoint> offered{};

    // Asked for while the budget had no room. Dropping them would cost the peer a timeout each.
    InstanceId page = 0;
    std::set<std::uint64_t> blocks{};
  };

  Peer& Renew(NodeId peer, Time now);
  void ServePage(NodeId from, Peer& peer);
  bool ServeBlock(NodeId from, Peer& peer);
  void SendPage(NodeId to, InstanceId first, Result<std::vector<Value>> values);
  void SendBlock(NodeId to, const Checkpoint& checkpoint, std::uint64_t block,
                 const Result<Value>& data);
  void Answer(NodeId id, Peer& peer);

  const GroupId group_;
  GroupContext& context_;
  const Instance& instance_;
  Checkpointer& checkpointer_;
  std::map<NodeId, Peer> peers_;
  bool stuck_ = false;  // It could not take a checkpoint now, so a peer had better ask another.
};

}  // namespace synod
