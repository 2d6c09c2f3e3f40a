#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "group/env/host.h"
#include "group/format/batch.h"
#include "synod/pnode.h"

namespace synod {

// A group's front door: it holds each proposal made on this node from the call to its callback.
//
// A proposal waits its turn, then gets a sequence number and is sent. Until then a failure is
// definite. From then on it is sent again and again, under that number, until it is executed here
// or its deadline leaves the outcome unknown.
class Committer {
 public:
  struct Outcome {
    std::uint64_t sequence;
    Result<Receipt> result;
    ProposeCallback done{};  // Filled in by Complete.
  };

  // The outcome of a proposal that reached the state machine as part of a snapshot.
  static Status ResultLost();

  Committer(GroupId group, GroupContext& context)
      : group_(group), context_(context), session_(context.settings.directory) {}

  // Any thread. A refusal goes to `done` too.
  void Submit(const Entry& entry, ProposeCallback done, const ProposeOptions& options);

  // The directory under whose id proposals are sent. Zero while none are.
  DirectoryId session() const { return session_.load(std::memory_order_relaxed); }

  // Whether this start has made or counted these proposals of its session. If not, the directory is
  // an old copy, which is reported. The session then ends, so that no result goes to the wrong
  // caller.
  bool Remembers(std::uint64_t start_count, std::uint64_t last_sequence);

  // Ends the proposals made so far, and sends later ones under another id.
  void ChangeSession(DirectoryId directory);

  // From the loop.
  bool Poll();  // Whether AppendRun has anything. The next Submit wakes the group again.
  bool empty() const;

  // Returns the number of its values, which may be zero: before its first send, a proposal is held
  // or refused if the members' software would not execute it.
  std::size_t AppendRun(std::string& out, const Membership& membership, Time now);

  void OnChosen(const Run& run, Time now);  // For each run of this start of this node.
  void OnMasterChanged(bool known, Time now);
  void Tick(Time now, bool under_way,
            const Status& damage);  // Nothing is sent again while it is known to be under way.
  void Abandon(const Status& why);  // Ends the proposals made so far.

  // From the state machines' thread. A pinned proposal cannot end, so its context stays valid.
  void* PinContext(std::uint64_t sequence);
  void UnpinContext(std::uint64_t sequence);
  void Complete(std::vector<Outcome>& outcomes);  // Runs the callbacks.
  void Skip(std::uint64_t sequence);              // A checkpoint has consumed all through this one.
  void Close(const Status& why);                  // Ends every proposal, and refuses later ones.
  void Reopen();

 private:
  struct Proposal {
    std::string entry;
    ProposeCallback done;
    Time submitted;
    Time deadline;
    void* context = nullptr;
    Smid smid{};
    std::uint64_t least_version = 0;
    bool pinned = false;
    bool ended = false;  // It may stay, to be sent again, since later ones cannot pass it.

    std::size_t cost() const { return sizeof(Proposal) + entry.size(); }
  };
  struct Failure {
    ProposeCallback done;
    bool sent;
  };

  std::size_t AppendSendable(std::string& out, const Membership& membership, Time now);

  // These need the mutex.
  Status Admit(Time now, Duration timeout) const;
  bool CanSend() const;
  bool ScreenWaiting(const Membership& membership, Time now);
  std::uint64_t end_sequence() const { return first_sequence_ + sent_.size(); }
  Proposal* Find(std::uint64_t sequence);
  ProposeCallback End(Proposal& proposal);
  void DropEnded();
  Duration ResendDelay();
  void Rewind();
  std::vector<Failure> Expire(Time now);

  void ReportLater(std::vector<Failure> failures, Status why);
  void Report(std::vector<Failure>& failures, const Status& why) const;

  const GroupId group_;
  GroupContext& context_;
  std::atomic<DirectoryId> session_;
  std::atomic<std::size_t> contexts_ = 0;  // Spares PinContext the lock while there are none.
  std::vector<std::pair<ProposeCallback, Status>> refused_;  // Only within AppendRun.

  mutable std::mutex mutex_;
  std::deque<Proposal> waiting_;
  std::deque<Proposal> sent_;
  std::size_t sent_bytes_ = 0;
  std::uint64_t first_sequence_ = 1;  // Of sent_.front(). It is the floor.
  std::uint64_t next_to_send_ = 1;
  std::uint64_t landed_ = 0;    // The last that the chosen values will consume.
  std::uint64_t executed_ = 0;  // The last that they have consumed.
  bool rewound_ = false;        // Since landed_ last moved.
  int resends_ = 0;             // Likewise.
  Time resend_at_ = kNever;
  Time master_since_ = kNever;
  Time first_deadline_ = kNever;  // No proposal's is earlier.
  bool woke_ = false;
  Status closed_;
};

}  // namespace synod
