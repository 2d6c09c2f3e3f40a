#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "group/env/host.h"
#include "group/format/apply_state.h"
#include "synod/pnode.h"

namespace synod {

struct PendingRead {
  Smid smid;
  Function<Result<std::string>(StateMachine&)> visitor;  // Null if it only waits.
  ReadCallback done;
  std::size_t query_bytes = 0;
  Time deadline{};
  Position after{};              // It is answered once this is executed.
  std::uint64_t generation = 0;  // While it waits for the master to say what `after` is.

  // It has no visitor, and while the group cannot execute, it is enough that the log has `after`.
  bool log_suffices = false;

  std::size_t cost() const { return 2 * sizeof(PendingRead) + query_bytes; }
};

// The reads made on this node in one group. Each waits first for the master's confirmation, unless
// it needs none, and then for the state machines. Thread-safe.
class ReadQueue {
 public:
  ReadQueue(GroupId group, GroupContext& context) : group_(group), context_(context) {}

  // A refusal goes to the read's callback.
  void Add(PendingRead read, bool confirmed);

  // The generation that covers every unconfirmed read. Null if there is none, or if an earlier
  // call covered them all and `again` is false.
  std::optional<std::uint64_t> Seal(bool again);
  void Confirm(std::uint64_t generation, InstanceId instance);

  // Whether Tick has anything to watch. If not, the next Add wakes the group.
  bool Watch();
  void Tick(Time now, const Status& damage);  // A timeout names the damage, if any.
  void Abandon(const Status& why);            // Ends the reads made so far.

  bool HasReady(Position executed) const;
  std::optional<PendingRead> TakeReady(Position executed);

  // Ends every read, on the calling thread, and refuses later ones.
  void Close(const Status& why);

  // The same, but for the reads for which the log suffices. AnswerFromLog ends those.
  void Suspend(const Status& why);
  void AnswerFromLog(InstanceId chosen);

  // Ends a suspension. No later read is answered before `floor`, so none goes back in time.
  void Resume(Position floor);

 private:
  std::vector<ReadCallback> Expire(Time now);  // These two need the mutex.
  std::vector<ReadCallback> Remove(const auto& ends);
  void ReportLater(std::vector<ReadCallback> ended, Result<std::string> answer);

  const GroupId group_;
  GroupContext& context_;

  mutable std::mutex mutex_;
  std::vector<PendingRead> unconfirmed_;
  std::multimap<Position, PendingRead> confirmed_;
  std::uint64_t sealed_ = 0;
  Time first_deadline_ = kNever;  // No read's is earlier.
  bool watched_ = false;
  Status closed_;
  bool suspended_ = false;  // Then closed_ says why.
  Position floor_{};
};

}  // namespace synod
