#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "group/calls/call_queue.h"
#include "group/calls/delivery_line.h"
#include "group/calls/entry_packer.h"
#include "group/calls/failed_proposals.h"
#include "group/calls/proposal_checks.h"
#include "group/calls/proposal_screen.h"
#include "group/calls/send_window.h"
#include "group/env/directory_alarm.h"
#include "group/env/node_view.h"
#include "group/env/settings.h"
#include "group/env/software_table.h"
#include "group/format/batch.h"
#include "synod/pnode.h"

namespace synod {

// What all the Committers of a node use. It outlives them.
struct CommitterEnv {
  const GroupSettings& settings;
  const CallQueueEnv& queue;
  const SoftwareTable& software;
  const NodeView& peers;
  DirectoryAlarm& alarm;
};

// Holds each proposal that is made to a group on this node, from the call to its callback.
//
// A proposal waits its turn, then gets a sequence number and is sent. Until then a failure is
// definite. From then on it is sent again and again, under that number, until its outcome is known
// or its deadline leaves that unknown.
//
// While this node is a member, its replica sends the proposals and executes them. Otherwise they
// are *routed*: the node sends them to the master, which sends the outcomes back. The numbering
// goes on from one way to the other, so order and exactly-once hold while the group moves.
// Thread-safe.
class Committer {
 public:
  struct Completion {
    Completion(std::uint64_t proposal, auto&& end)
        : sequence(proposal), result(std::forward<decltype(end)>(end)) {}

    std::uint64_t sequence;
    Result<Receipt> result;

    // The Committer fills these in.
    ProposeCallback done{};
    std::size_t charged = 0;  // Bytes taken from the budget of calls, until `done` has run.
  };

  // It starts routed. `first` is its first sequence number, which is above any that this start of
  // the node has used in the group.
  Committer(GroupId group, const CommitterEnv& env, DirectoryId session, std::uint64_t first = 1);

  // Any thread. A refusal goes to `done` too.
  void Submit(Smid smid, std::string_view value, ProposeCallback&& done,
              const ProposeOptions& options);

  // Likewise, for a call of StateMachine::WakeUp that counts only in `term`. The caller must know
  // that every member reads it. A change of members starts a new term.
  void SubmitWakeUp(Smid smid, Term term, ProposeCallback&& done);

  bool routed() const { return routed_.load(std::memory_order_relaxed); }

  // From the loop. Call Route only once the replica will complete no more proposals whose callers
  // wait. It passes `why` to EndContexts.
  void Route(const Status& why);
  void StopRouting();

  // From the loop. A proposal with a context is never routed. It and those after it wait until
  // routing stops, or until EndContexts fails it with `why`.
  bool needs_replica() const { return routed() && contexts_ > 0; }
  void EndContexts(const Status& why);

  // The group's SMIDs, sorted. They must outlive the Committer, and be set before any AppendRun.
  void SetSmids(const std::vector<Smid>& smids);

  // For routed proposals, in the place of SetSmids: what a search that began at `asked_at` has
  // found.
  void SetLocation(const std::vector<Smid>& smids, const LogNeeds& needs, Time asked_at);

  // Whether AppendRun holds a proposal back that only a newer location can refuse.
  bool needs_search() const;

  // This node's replica has executed a log with these needs, into a term of the members' `version`.
  void OnLogExecuted(const LogNeeds& needs, std::uint64_t version);

  // The directory under whose id proposals are sent. Zero while none are.
  DirectoryId session() const { return session_.load(std::memory_order_relaxed); }

  // For proposals of this session that the log holds: whether an earlier start made them, or this
  // start remembers making them. If not, the directory is an old copy, which is reported. The
  // session then ends, so that no result goes to the wrong caller.
  bool Remembers(std::uint64_t start_count, std::uint64_t last_sequence);

  // Ends the proposals made so far, and sends later ones under another id.
  void ChangeSession(DirectoryId directory);

  // From the loop.
  bool Poll();  // Whether AppendRun has anything. The next Submit wakes the group again.
  bool has_unsent() const;  // Likewise, but changes nothing.
  bool empty() const;
  bool awaits_outcomes() const;  // Whether the caller of some proposal that has a number waits.

  // The lowest number whose outcome is awaited, and the next that will be given.
  std::uint64_t floor() const;
  std::uint64_t end() const;

  // Appends the proposals that are due to be sent, as one run. There may be none: before it is
  // first sent, a proposal is held or refused if the members' software would not execute it. It is
  // checked again before it is sent to other members, so the run is only for this `membership`.
  // While it is routed, the caller must know that every member keeps results.
  void AppendRun(std::string& out, const Membership& membership, Time now);

  // The outcomes of routed proposals, from floor() on without a gap. The callbacks run on a worker.
  // `self` owns this object.
  void CompleteRouted(std::vector<Completion>& completions, Time now,
                      std::shared_ptr<Committer> self);

  void OnChosen(const Run& run, Time now);  // For each run of this start of this node.
  void OnMasterChanged(bool known, Time now);
  void Abandon(const Status& why);  // Ends the proposals made so far.

  // Ends the proposals that have timed out, naming `trouble` if that is not OK. Has those that seem
  // lost sent again, unless the last sending is known to be still `under_way`.
  void Tick(Time now, bool under_way, const Status& trouble);

  // From the state machines' thread. A pinned proposal cannot end, so its context stays valid.
  void* PinContext(std::uint64_t sequence);
  void UnpinContext(std::uint64_t sequence);
  void Complete(std::vector<Completion>& completions);  // Runs the callbacks.

  // Ends every proposal, and refuses later ones. If `why` is only about this node's replica, it
  // holds only while the proposals are not routed, and until Reopen.
  void Close(const Status& why);
  void Reopen();

 private:
  using Refusals = std::vector<std::pair<ProposeCallback, Status>>;

  void Enqueue(Smid smid, const Entry& entry, ProposeCallback&& done,
               const ProposeOptions& options);
  void AppendSendable(std::string& out, const Membership& membership, Time now, Refusals& refusals)
      SYNOD_EXCLUDES(mutex_);
  bool ScreenWaiting(const ProposalScreen::Sending& sending, Refusals& refusals)
      SYNOD_REQUIRES(mutex_);
  void DropEndedWaiting() SYNOD_REQUIRES(mutex_);
  void Refuse(ProposeCallback done, Status why) SYNOD_EXCLUDES(mutex_);
  void Wake() const SYNOD_EXCLUDES(mutex_);  // Has whoever sends the proposals look for some.
  void ReadClock() SYNOD_REQUIRES(mutex_);
  void StampWaiting() SYNOD_REQUIRES(mutex_);
  bool Settle(std::vector<Completion>& completions) SYNOD_REQUIRES(mutex_);
  void Deliver(std::vector<Completion>& completions) SYNOD_EXCLUDES(mutex_);
  bool CanSend() const SYNOD_REQUIRES(mutex_);
  ProposeCallback End(PendingProposal& proposal) SYNOD_REQUIRES(mutex_);
  FailedProposals Expire(Time now) SYNOD_REQUIRES(mutex_);

  const GroupId group_;
  const CommitterEnv& env_;
  std::atomic<DirectoryId> session_;

  // How many proposals that have not ended have a context. At zero PinContext takes no lock.
  std::atomic<std::uint32_t> contexts_ = 0;
  std::atomic<bool> routed_ = true;  // It changes only under the mutex.

  mutable Mutex mutex_;
  ProposalChecks checks_ SYNOD_GUARDED_BY(mutex_);
  EntryPacker packer_ SYNOD_GUARDED_BY(mutex_);
  SendWindow window_ SYNOD_GUARDED_BY(mutex_);  // No proposal that waits in it has ended.
  ProposalScreen screen_ SYNOD_GUARDED_BY(mutex_);
  Time clock_read_at_ SYNOD_GUARDED_BY(mutex_){};
  Time first_deadline_ SYNOD_GUARDED_BY(mutex_) = kNever;  // No proposal expires before this.
  bool woke_ SYNOD_GUARDED_BY(mutex_) = false;  // The group has been woken since the last Poll.

  // Successes call back in order, though the replica and the master may both bring them.
  DeliveryLine<Completion> line_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
