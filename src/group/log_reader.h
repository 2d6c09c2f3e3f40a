#pragma once

#include <cstddef>
#include <vector>

#include "group/applier.h"
#include "group/call_queue.h"
#include "group/checkpointer.h"
#include "group/waypoints.h"
#include "synod/pnode.h"

namespace synod {

// Answers PNode::ReadLog, by taking a copy of the ledger through the log from a waypoint on.
// Loop only, except for the calls.
class LogReader {
 public:
  struct Request {
    Position from;
    std::size_t max_bytes = 0;
  };
  using Calls = CallQueue<Request, LogPage>;

  LogReader(GroupId group, GroupContext& context, const Applier& applier,
            const Checkpointer& checkpointer, const Waypoints& waypoints,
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
  const Waypoints& waypoints_;
  const Membership& membership_;
  Calls calls_;
  Gate::Pass pass_;
  Ledger
      cursor_;  // Where the last page ended, so that a caller who follows the log rereads nothing.
  bool reading_ = false;
  Time retry_at_{};  // After meeting a damaged value, which is repaired meanwhile.
};

}  // namespace synod
