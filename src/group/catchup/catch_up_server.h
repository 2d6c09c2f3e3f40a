#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "group/checkpoint/checkpointer.h"
#include "group/env/host.h"
#include "group/repair/execution_supervisor.h"
#include "instance/instance.h"

namespace synod {

// Gives replicas that are behind pages of the log, or a checkpoint if those are trimmed, and knows
// what they will need next. It only answers: they set the pace and ask again. Loop only.
class CatchUpServer {
 public:
  CatchUpServer(GroupId group, GroupContext& context, const Instance& instance,
                Checkpointer& checkpointer, const ExecutionSupervisor& supervisor)
      : group_(group),
        context_(context),
        instance_(instance),
        checkpointer_(checkpointer),
        supervisor_(supervisor),
        stream_pass_(context.limiters.streams, group) {}

  void OnFetch(NodeId from, InstanceId first, Time now);
  void OnCheckpointRequest(NodeId from, const CheckpointRequest& request, Time now);
  void OnBlockRequest(NodeId from, const BlockRequest& request, Time now);

  // Forgets the peers that have fallen silent, and answers those that wait for a checkpoint.
  PeerNeeds Advance(const Applier::Progress& progress, Time now);
  void Stop();
  bool active() const { return !peers_.empty(); }

 private:
  struct Peer {
    Time expires{};
    InstanceId keep_after = 0;
    std::uint64_t allowance = 0;  // As in PeerNeeds.
    CheckpointRequest request{};
    bool waiting = false;
    std::shared_ptr<const Checkpoint> offered{};

    // Asked for while the budget had no room. Dropping them would cost the peer a timeout each.
    InstanceId page = 0;
    std::set<std::uint64_t> blocks{};

    // Such a peer goes on fetching values during its transfer.
    bool is_rebuilt() const { return request.at_least != 0 && (waiting || offered); }
  };

  Peer& Renew(NodeId peer, Time now);
  void ServePage(NodeId from, Peer& peer);
  bool ServeBlock(NodeId from, Peer& peer);
  void SendPage(NodeId to, InstanceId first, Result<std::vector<Value>> values);
  void SendBlock(NodeId to, const Checkpoint& checkpoint, std::uint64_t block,
                 const Result<Value>& data);
  void Answer(NodeId id, Peer& peer);
  void Refuse(NodeId id, Peer& peer);
  void TendStream();
  void OfferStream();

  const GroupId group_;
  GroupContext& context_;
  const Instance& instance_;
  Checkpointer& checkpointer_;
  const ExecutionSupervisor& supervisor_;
  std::map<NodeId, Peer> peers_;
  // One peer at a time gets a stream, and is `waiting` until it has all of it.
  ConcurrencyLimiter::Permit stream_pass_;
  std::shared_ptr<CheckpointStream> stream_;
  std::set<std::uint64_t> stream_blocks_;  // Asked for, and not yet written.
  NodeId stream_peer_;
  std::uint64_t streams_ = 0;

  InstanceId executed_ = 0;
  bool stuck_ = false;  // It could not take a checkpoint now, so a peer had better ask another.
};

}  // namespace synod
