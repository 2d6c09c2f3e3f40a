#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "group/applier.h"
#include "group/committer.h"
#include "group/host.h"
#include "group/io_loop.h"
#include "group/read_barrier.h"
#include "group/read_queue.h"
#include "instance/instance.h"

namespace synod {

// One replica of one group: it joins callers, the protocol and the state machines.
class Group {
 public:
  Group(GroupId id, GroupContext& context, Membership membership, Recovered recovered,
        StateMachines machines);

  // Any thread.
  bool Has(Smid smid) const { return applier_.Has(smid); }
  void Propose(const Entry& entry, ProposeCallback done, const ProposeOptions& options);
  void Read(PendingRead read, Consistency consistency);
  bool IsMaster() const;
  GroupStatus status() const;

  // From the loop. These take effect in the next Run.
  void OnMessage(NodeId from, GroupMessage message) { io_loop_.Push(from, std::move(message)); }
  void OnSynced(std::uint64_t sync) { synced_ = sync; }
  void OnRelease(const Ballot& ballot) { instance_.OnRelease(ballot); }
  void OnPage(Page page) { pages_.push_back(std::move(page)); }

  // One turn. Timers are looked at only if `tick`, which must be set after any change in the
  // PeerView or a release. True if the group needs ticks from now on.
  bool Run(Time now, bool tick, std::uint64_t random);

  // To follow Run once the round's messages and writes are on their way.
  void StartExecuting() { applier_.Schedule(); }

  // Once the loop has halted: stops claiming to be master.
  void Abdicate();

  // Once the workers have stopped too: ends every call.
  void Close(const Status& why);

 private:
  // What other threads may know of the loop's state.
  struct Published {
    NodeId master;
    Term term;
    InstanceId own_term = 0;  // Zero unless this node is master.
    std::vector<Following> followers;
  };

  void TakeInput(Time now);
  void Handle(NodeId from, const GroupMessage& message, Time now);
  void Handle(Page& page);
  void NoteMaster(Time now);
  void UseGates(Time now);
  void TakeChosen(Time now);
  void SendProposals(Time now);
  void Replay();
  void Stop(const Status& why);
  void PublishFollowers();
  void PublishMaster(const Applier::Progress& progress);
  void Flush();

  const GroupId id_;
  GroupContext& context_;
  Committer committer_;
  ReadQueue reads_;
  Applier applier_;
  IOLoop io_loop_;
  Instance instance_;
  ReadBarrier barrier_;

  Gate::Pass election_;
  Gate::Pass fetch_;
  Gate::Pass replay_;
  bool reading_page_ = false;
  std::vector<Page> pages_;
  std::uint64_t synced_ = 0;
  std::optional<Ballot> master_;
  std::vector<NodeId> waiting_origins_;  // Whose proposals this turn has found chosen.
  bool own_first_ = false;
  bool stopped_ = false;

  std::atomic<InstanceId> chosen_;  // Stored before any other node can learn of it.
  mutable std::mutex mutex_;
  Published published_;  // Written by the loop, with the mutex.
};

}  // namespace synod
