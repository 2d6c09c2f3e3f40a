#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/budget.h"
#include "group/catchup/stream_sender.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/checkpoint_taker.h"
#include "group/checkpoint/peer_needs.h"
#include "group/env/concurrency_limiter.h"
#include "group/env/group_log.h"
#include "group/env/messenger.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/repair/execution_supervisor.h"
#include "instance/instance.h"

namespace synod {

// Gives replicas that are behind pages of the log, or a checkpoint if those are trimmed, and knows
// what they will need next. It only answers: they set the pace and ask again. Loop only.
class CatchUpServer {
 public:
  // `pages` pays for what is being read, and `streams` bounds how many groups stream at once.
  CatchUpServer(GroupId group, const GroupSettings& settings, const Services& services,
                Scheduler& scheduler, GroupLog& log, const Messenger& messenger,
                const PeerView& peer_view, Budget& pages, ConcurrencyLimiter& streams,
                const Instance& instance, CheckpointStore& store, const CheckpointTaker& taker,
                const ExecutionSupervisor& supervisor);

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
    InstanceId keep_after = 0;  // These two as in PeerNeeds.
    std::uint64_t allowance = 0;
    CheckpointRequest request{};
    bool waiting = false;  // For an offer or a refusal.
    std::shared_ptr<const Checkpoint> offered{};

    // Asked for while the budget had no room. Dropping them would cost the peer a timeout each.
    InstanceId page = 0;
    std::set<std::uint64_t> blocks{};

    // A peer that rebuilds its state goes on fetching values during its transfer.
    bool is_rebuilding() const { return request.at_least != 0 && (waiting || offered); }
  };

  Peer& Renew(NodeId peer, Time now);
  void ServePage(NodeId from, Peer& peer);
  bool ServeBlock(NodeId from, Peer& peer);
  void SendPage(NodeId to, InstanceId first, Result<std::vector<Value>> values);
  void SendBlock(NodeId to, const Checkpoint& checkpoint, std::uint64_t block,
                 const Result<Value>& data);
  void Answer(NodeId id, Peer& peer);
  void Refuse(NodeId id, Peer& peer);
  void AdvanceStream();
  void FeedStream(NodeId to, Peer& peer);

  const GroupId group_;
  const GroupSettings& settings_;
  const Services& services_;
  Scheduler& scheduler_;
  GroupLog& log_;
  const Messenger& messenger_;
  const PeerView& peer_view_;
  Budget& pages_;
  const Instance& instance_;
  CheckpointStore& store_;
  const CheckpointTaker& taker_;
  const ExecutionSupervisor& supervisor_;
  std::map<NodeId, Peer> peers_;
  StreamSender stream_;

  // As of the last Advance.
  InstanceId executed_ = 0;  // What a new checkpoint would cover.
  bool stuck_ = false;  // No checkpoint can be taken, so a peer had better ask another replica.
};

}  // namespace synod
