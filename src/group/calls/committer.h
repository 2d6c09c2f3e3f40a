#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "group/calls/call_queue.h"
#include "group/calls/entry_packer.h"
#include "group/calls/send_window.h"
#include "group/env/directory_alarm.h"
#include "group/env/node_view.h"
#include "group/env/settings.h"
#include "group/env/software_table.h"
#include "group/format/batch.h"
#include "synod/pnode.h"

namespace synod {

// Holds each proposal that is made to a group on this node, from the call to its callback.
//
// A proposal waits its turn, then gets a sequence number and is sent. Until then a failure is
// definite. From then on it is sent again and again, under that number, until it is executed here
// or its deadline leaves the outcome unknown. Thread-safe.
class Committer {
 public:
  struct Outcome {
    Outcome(std::uint64_t proposal, auto&& end)
        : sequence(proposal), result(std::forward<decltype(end)>(end)) {}

    std::uint64_t sequence;
    Result<Receipt> result;
    ProposeCallback done{};  // Filled in by Complete.
  };

  // The outcome of a proposal that reached the state machine as part of a snapshot.
  static Status ResultLost();

  Committer(GroupId group, const GroupSettings& settings, const CallQueueEnv& env,
            const SoftwareTable& software, const NodeView& peers, DirectoryAlarm& alarm);

  // Any thread. A refusal goes to `done` too.
  void Submit(const Entry& entry, ProposeCallback&& done, const ProposeOptions& options);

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

  // Appends the proposals that are due to be sent, as one run. There may be none: before it is
  // first sent, a proposal is held or refused if the members' software would not execute it.
  void AppendRun(std::string& out, const Membership& membership, Time now);

  void OnChosen(const Run& run, Time now);  // For each run of this start of this node.
  void OnMasterChanged(bool known, Time now);
  void Abandon(const Status& why);  // Ends the proposals made so far.

  // Nothing is sent again while it is known to be `under_way`. A timeout names the trouble, if any.
  void Tick(Time now, bool under_way, const Status& trouble);

  // From the state machines' thread. A pinned proposal cannot end, so its context stays valid.
  void* PinContext(std::uint64_t sequence);
  void UnpinContext(std::uint64_t sequence);
  void Complete(std::vector<Outcome>& outcomes);  // Runs the callbacks.
  void Skip(std::uint64_t sequence);              // A checkpoint has consumed all through this one.
  void Close(const Status& why);                  // Ends every proposal, and refuses later ones.
  void Reopen();                                  // Takes proposals again after Close.

 private:
  struct Failure {
    ProposeCallback done;
    bool sent;  // So the outcome is unknown.
  };
  using Refusals = std::vector<std::pair<ProposeCallback, Status>>;

  void AppendSendable(std::string& out, const Membership& membership, Time now, Refusals& refusals)
      SYNOD_EXCLUDES(mutex_);
  bool ScreenWaiting(const Membership& membership, Time now, Refusals& refusals)
      SYNOD_REQUIRES(mutex_);
  void RefuseWaiting(const Membership& membership, Time now, Refusals& refusals)
      SYNOD_REQUIRES(mutex_);
  void DropEndedWaiting() SYNOD_REQUIRES(mutex_);
  void ReadClock() SYNOD_REQUIRES(mutex_);
  void StampWaiting() SYNOD_REQUIRES(mutex_);
  Status Admit(Time now, Duration timeout) const SYNOD_REQUIRES(mutex_);
  bool CanSend() const SYNOD_REQUIRES(mutex_);
  ProposeCallback End(PendingProposal& proposal) SYNOD_REQUIRES(mutex_);
  std::vector<Failure> Expire(Time now) SYNOD_REQUIRES(mutex_);
  void ReportLater(std::vector<Failure> failures, Status why) SYNOD_EXCLUDES(mutex_);
  void Report(std::vector<Failure>& failures, const Status& why) const SYNOD_EXCLUDES(mutex_);

  const GroupId group_;
  const GroupSettings& settings_;
  const CallQueueEnv& env_;
  const SoftwareTable& software_;
  const NodeView& peers_;
  DirectoryAlarm& alarm_;
  std::atomic<DirectoryId> session_;

  // How many proposals that have not ended have a context. At zero PinContext takes no lock.
  std::atomic<std::size_t> contexts_ = 0;

  mutable Mutex mutex_;
  EntryPacker packer_ SYNOD_GUARDED_BY(mutex_);
  SendWindow window_ SYNOD_GUARDED_BY(mutex_);  // No proposal that waits in it has ended.
  Time clock_read_at_ SYNOD_GUARDED_BY(mutex_){};
  Time master_since_ SYNOD_GUARDED_BY(mutex_) = kNever;    // kNever while no master is known.
  Time first_deadline_ SYNOD_GUARDED_BY(mutex_) = kNever;  // No proposal's is earlier.
  bool woke_ SYNOD_GUARDED_BY(mutex_) = false;  // The group has been woken since the last Poll.
  Status closed_ SYNOD_GUARDED_BY(mutex_);      // Why proposals are refused. OK while they are not.
};

}  // namespace synod
