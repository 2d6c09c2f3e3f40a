#pragma once

#include <cstddef>
#include <vector>

#include "group/apply/applier.h"
#include "group/apply/replay_points.h"
#include "group/calls/call_queue.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/env/concurrency_limiter.h"
#include "group/env/group_log.h"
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

  // `limiter` bounds how many groups read a page of the log at once.
  LogReader(GroupId group, const ProtocolSettings& settings, const Clock& clock, GroupLog& log,
            const CallQueueEnv& queue_env, ConcurrencyLimiter& limiter, const Applier& applier,
            const CheckpointStore& store, const ReplayPoints& replay_points,
            const Membership& membership);

  Calls& calls() { return calls_; }
  void Advance(Time now);
  void Stop(const Status& why);

 private:
  void OnPage(const Calls::Waiting& call, const Result<std::vector<Value>>& values);
  bool Replay(const Value& value, Position from, LogPage& page, std::size_t& bytes);

  const GroupId group_;
  const ProtocolSettings& settings_;
  const Clock& clock_;
  GroupLog& log_;
  const Budget& answers_;
  const Applier& applier_;
  const CheckpointStore& store_;
  const ReplayPoints& replay_points_;
  const Membership& membership_;
  Calls calls_;
  ConcurrencyLimiter::Permit permit_;
  // Where the last page ended, so that a caller who follows the log rereads nothing.
  ApplyState cursor_;
  bool reading_ = false;
  Time retry_at_{};  // After meeting a damaged value, which is repaired meanwhile.
};

}  // namespace synod
