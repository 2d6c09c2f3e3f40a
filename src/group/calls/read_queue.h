#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "base/sparse.h"
#include "group/calls/call_queue.h"
#include "group/env/node_view.h"
#include "group/format/apply_state.h"
#include "synod/pnode.h"

namespace synod {

struct PendingRead {
  Smid smid;
  Function<Result<std::string>(StateMachine&)> visitor;  // Null if the read only waits.
  ReadCallback done;
  std::size_t query_bytes = 0;
  Time deadline{};
  Position after{};              // The read is answered once this is executed.
  std::uint64_t generation = 0;  // Not zero until the master has said what `after` is.

  // The read has no visitor. While the group cannot execute, it is enough that `after` is chosen.
  bool log_suffices = false;

  std::size_t cost() const { return 2 * sizeof(PendingRead) + query_bytes; }
};

// The reads made on this node in one group. A linearizable one is unconfirmed until the master has
// said which instance it must see; reads that share one question to the master are a generation.
// A confirmed read waits for the state machines to get that far. Thread-safe.
class ReadQueue {
 public:
  ReadQueue(GroupId group, const CallQueueEnv& env, const NodeView& peers)
      : group_(group), env_(env), peers_(peers) {}

  // A local or leased read is `confirmed` from the start. A refusal goes to the read's callback.
  void Add(PendingRead read, bool confirmed);

  // Starts a generation of reads, and returns the one before, which covers every unconfirmed read.
  // Null if there is no such read, or if an earlier call covered them all and `again` is false.
  std::optional<std::uint64_t> Seal(bool again);

  // The reads through `generation` may be answered once `instance` is executed.
  void Confirm(std::uint64_t generation, InstanceId instance);

  // Whether Tick has anything to watch. If not, the next Add wakes the group.
  bool Watch();
  void Tick(Time now, const Status& trouble);  // A timeout names the trouble, if any.
  void Abandon(const Status& why);             // Ends the reads made so far.

  bool HasReady(Position executed) const;
  std::optional<PendingRead> TakeReady(Position executed);

  // Ends every read, on the calling thread, and refuses later ones.
  void Close(const Status& why);

  // Like Close, but spares the reads for which the log suffices. AnswerFromLog ends those.
  void Suspend(const Status& why);
  void AnswerFromLog(InstanceId chosen);

  // Ends a suspension. No later read is answered before `floor`, so none goes back in time.
  void Resume(Position floor);

 private:
  enum class State : std::uint8_t {
    kOpen,       // Until Suspend or Close.
    kSuspended,  // Only reads for which the log suffices are taken. Until Resume or Close.
    kClosed,     // A second Close keeps the first reason.
  };

  std::vector<ReadCallback> Expire(Time now) SYNOD_REQUIRES(mutex_);
  std::vector<ReadCallback> Remove(const auto& ends) SYNOD_REQUIRES(mutex_);
  void ReportLater(std::vector<ReadCallback> ended, Result<std::string> answer)
      SYNOD_EXCLUDES(mutex_);

  const GroupId group_;
  const CallQueueEnv& env_;
  const NodeView& peers_;

  mutable Mutex mutex_;
  std::vector<PendingRead> unconfirmed_ SYNOD_GUARDED_BY(mutex_);  // In order of generation.
  Sparse<std::multimap<Position, PendingRead>> confirmed_ SYNOD_GUARDED_BY(mutex_);  // By `after`.
  std::uint64_t sealed_ SYNOD_GUARDED_BY(mutex_) = 0;      // What Seal last returned.
  Time first_deadline_ SYNOD_GUARDED_BY(mutex_) = kNever;  // No read's is earlier.
  bool watched_ SYNOD_GUARDED_BY(mutex_) = false;          // The loop ticks, or has been woken to.
  State state_ SYNOD_GUARDED_BY(mutex_) = State::kOpen;
  Status refusal_ SYNOD_GUARDED_BY(mutex_);    // OK while the queue is open.
  Position floor_ SYNOD_GUARDED_BY(mutex_){};  // See Resume.
};

}  // namespace synod
