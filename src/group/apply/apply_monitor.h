#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/backoff.h"
#include "base/mutex.h"
#include "base/sparse.h"
#include "group/apply/apply_progress.h"
#include "group/apply/chosen_queue.h"
#include "group/apply/command_executor.h"
#include "group/apply/restore_plan.h"
#include "group/apply/skip_list.h"
#include "group/calls/committer.h"
#include "group/calls/read_queue.h"
#include "group/env/last_error.h"
#include "group/env/services.h"

namespace synod {

// What a group finds in its log when the node starts.
struct ApplyStart {
  std::shared_ptr<const Checkpoint> checkpoint;  // Null if there is none, or it is lost.
  Status lost;                                   // Why the checkpoint cannot be read.
  bool whole_log = false;                        // Nothing has been trimmed.
  std::map<InstanceId, std::uint64_t> votes{};   // See CommandExecutor::ExpectValues.

  // Why the state machines cannot start until a peer has sent a checkpoint, if so.
  Status damage() const { return whole_log ? Status::Ok() : lost; }
};

// Where the loop and a group's slices meet. The loop leaves work here and reads the progress; a
// slice takes the work and publishes the progress. Each method is one atomic step under one mutex,
// and none calls a state machine or a user's callback. The committer's and the read queue's mutexes
// are taken inside this one. Thread-safe.
class ApplyMonitor {
 public:
  using Captured = Function<void(Result<Capture>)>;
  using Digested = Function<void(Result<std::map<Smid, Digest>>)>;

  struct FreezeRequest {
    Captured done;  // Null if there is no request.
    bool complete = false;
  };
  struct DigestRequest {
    Digested done;  // Null if there is no request.
    InstanceId instance = 0;
  };

  enum class Claim : std::uint8_t { kNone, kShortSlice, kRestore };

  // What one slice is to do.
  struct Slice {
    enum class Job : std::uint8_t { kNone, kCheckSkips, kPrepare, kExecute, kCloseCalls };

    Job job;
    bool ready = false;  // The state machines can answer reads.
    Status stopped{};    // For kCloseCalls. These two are as in ApplyProgress.
    bool halted = false;
  };

  // What a slice must do once its results are published.
  struct FollowUp {
    bool wake = false;                      // The loop has something to do about them.
    std::optional<Duration> retry_after{};  // Then EndBackoff is due.
  };

  ApplyMonitor(GroupId group, const ProtocolSettings& settings, const Services& services,
               Budget& budget, Committer& committer, ReadQueue& reads, LastError& last_error,
               const ApplyStart& start, bool any_on_disk);

  // For the loop and for callers. Applier gives the contracts.
  ApplyProgress progress() const;
  Execution execution() const;
  std::vector<Smid> used_smids() const;
  WantedWakeUps WatchWakeUps();
  void Open(const Provenance& provenance);
  void SetLimit(InstanceId limit);
  void SetSkips(const std::vector<Position>& skipped, std::size_t honored);
  bool Offer(InstanceId instance, Value&& value);
  std::optional<InstanceId> Missing(InstanceId chosen);
  bool AddPage(InstanceId from, const std::vector<Value>& values);
  bool holds_page() const;
  std::uint64_t Restore(std::shared_ptr<const Checkpoint> checkpoint, bool distrust);
  std::uint64_t next_restore() const;
  Status RequestFreeze(bool complete, Captured& done);  // Takes `done` only if it succeeds.
  bool RequestDigests(InstanceId instance, Digested done);
  bool CancelDigests();
  void Stop(const Status& why, Fault::Doubt doubt);
  bool closed() const;
  bool CanReload() const;

  // A slice is claimed, begun and ended. It has the CommandExecutor to itself all that time.
  Claim ClaimSlice();
  Slice BeginSlice(Claim claim);
  void EndSlice();
  void EndBackoff();

  // For the slice or reload that has the CommandExecutor.
  Provenance provenance() const;
  SkipList skips() const;
  void OnSkipsChecked(std::size_t count);
  RestorePlan::Attempt BeginRestore();
  bool RejectCheckpoint();  // To execute the whole log instead. False if another has been ordered.
  void OnRestored(const RestorePlan::Attempt& attempt, const MachineSet& machines);
  std::optional<Value> TakeValue();  // Null too if other work must come first.
  FreezeRequest TakeFreezeRequest();
  InstanceId digest_at() const { return digest_at_; }   // Or zero. Takes no lock.
  DigestRequest TakeDigestRequest(InstanceId reached);  // If it is due, or cannot be met.
  FollowUp Publish(const CommandExecutor& executor, const WantedWakeUps& wake_ups,
                   const std::optional<Fault>& fault);
  bool PublishDamage(Status damage);  // True if none was known.

  // A reload that is to go on executing calls BeginResume, Resume and EndReload. One that is to
  // stay halted calls BeginReload and EndReload. Both need CanReload.
  std::uint64_t BeginResume(std::shared_ptr<const Checkpoint> checkpoint, OwnFiles files);
  void Resume(const Status& reloaded);  // `reloaded` says whether the new objects could be made.
  void BeginReload();
  void EndReload();

 private:
  enum class Phase : std::uint8_t {
    kRunning,  // To kClosing, on a fatal fault or Stop.
    kClosing,  // To kClosed, when a slice begins that ends the group's calls.
    kClosed,   // To kClosing for another cause, which the calls must hear. To kRunning by Resume.
  };

  // Who has the CommandExecutor.
  enum class Holder : std::uint8_t {
    kNobody,    // To any other.
    kSlice,     // To kNobody.
    kResuming,  // A reload that will call Resume. To kReload.
    kReload,    // To kNobody.
  };

  bool TakesValues() const SYNOD_REQUIRES(mutex_);
  bool MayStep() const SYNOD_REQUIRES(mutex_);
  bool IsReloadable() const SYNOD_REQUIRES(mutex_);
  bool Outranks(Fault::Doubt doubt) const SYNOD_REQUIRES(mutex_);
  void HandOver(Holder from, Holder to) SYNOD_REQUIRES(mutex_);
  void SetStopped(const Status& why, Fault::Doubt doubt) SYNOD_REQUIRES(mutex_);
  std::optional<Duration> OnFault(const Fault& fault) SYNOD_REQUIRES(mutex_);

  const GroupId group_;
  const ProtocolSettings& settings_;
  const Services& services_;
  Committer& committer_;
  ReadQueue& reads_;
  LastError& last_error_;
  std::atomic<InstanceId> digest_at_ = 0;  // Set and cleared along with on_digests_.

  mutable Mutex mutex_;
  Phase phase_ SYNOD_GUARDED_BY(mutex_) = Phase::kRunning;  // Counts only until a stop.
  Holder holder_ SYNOD_GUARDED_BY(mutex_) = Holder::kNobody;
  bool backing_off_ SYNOD_GUARDED_BY(mutex_) = false;
  bool fails_in_replay_ SYNOD_GUARDED_BY(mutex_) = false;  // A machine is past the failing command.
  ChosenQueue queue_ SYNOD_GUARDED_BY(mutex_);
  RestorePlan restores_ SYNOD_GUARDED_BY(mutex_);
  Sparse<SkipList> skips_ SYNOD_GUARDED_BY(mutex_);
  Sparse<FreezeRequest> freeze_ SYNOD_GUARDED_BY(mutex_);
  Sparse<Digested> on_digests_ SYNOD_GUARDED_BY(mutex_);
  std::vector<Smid> used_smids_ SYNOD_GUARDED_BY(mutex_);
  Sparse<WantedWakeUps> wake_ups_ SYNOD_GUARDED_BY(mutex_);
  WallTime known_wake_up_ SYNOD_GUARDED_BY(mutex_) = WallTime::max();  // An earlier one is news.
  ApplyProgress progress_ SYNOD_GUARDED_BY(mutex_);  // But for the fields that progress() adds.
  Backoff backoff_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
