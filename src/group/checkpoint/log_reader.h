#pragma once

#include <cstddef>
#include <vector>

#include "group/apply/applier.h"
#include "group/apply/replay_points.h"
#include "group/calls/call_queue.h"
#include "group/checkpoint/checkpointer.h"
#include "synod/pnode.h"

namespace synod {

// Answers PNode::ReadLog, by taking a copy of the apply state through the log from a replay point
// on. Loop only, except for the calls.
class LogReader {
 public:
  struct Request {
    Position from;
    std::size_t max_bytes = 0;
  };
  using Calls = CallQueue<Request, LogPage>;

  LogReader(GroupId group, GroupContext& context, const Applier& applier,
            const Checkpointer& checkpointer, const ReplayPoints& replay_points,
            const Membership& membership);

  Calls& calls() { return calls_; }
  void Advance(Time now);
  void Stop(const Status& why);

 private:
  void OnPage(const Calls::Waiting& call, const Result<std::vector<Value>>& values);
  bool Replay(const Value& value, Position from, LogPage& page, std::size_t& bytes);

  const GroupId group_;
  GroupContext& context_;
  const Applier& applier_;
  const Checkpointer& checkpointer_;
  const ReplayPoints& replay_points_;
  const Membership& membership_;
  Calls calls_;
  ConcurrencyLimiter::Permit pass_;
  ApplyState
      cursor_;  // Where the last page ended, so that a caller who follows the log rereads nothing.
  bool reading_ = false;
  Time retry_at_{};  // After meeting a damaged value, which is repaired meanwhile.
};

}  // namespace synod
