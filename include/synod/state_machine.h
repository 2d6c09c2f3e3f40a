// What a service implements.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "synod/snapshot.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// One chosen value. Every field but `context` is the same on every replica and in every replay.
struct Command {
  std::string_view value;  // Valid during the call.
  GroupId group;
  Position position;
  Term term;
  std::chrono::system_clock::time_point time;  // Stamped by the master. It never decreases.
  NodeId proposer;

  // ProposeOptions::context, on the proposing node while the caller still waits. Otherwise null.
  // It must not affect the replicated state.
  void* context = nullptr;
};

// The node owns one object per group and SMID. It makes one call at a time on all the state
// machines of a group, from its worker threads, so they need no locks.
class StateMachine {
 public:
  virtual ~StateMachine() = default;

  // Applies a value, deterministically, and returns the proposer's answer. An application's "no"
  // is an ordinary answer. An error means a local fault that changed nothing: the same command is
  // tried again with backoff. An exception stops the group on this node.
  virtual Result<std::string> Execute(const Command& command) = 0;

  // Answers PNode::Read. An error or exception fails that read only.
  virtual Result<std::string> Query(std::string_view /*query*/) const {
    return Status(StatusCode::kUnsupported, "this state machine does not implement Query");
  }

  // Freezes the present state. It should be quick: the slow part belongs in the Snapshot.
  virtual Result<Snapshot> TakeSnapshot() {
    return Status(StatusCode::kUnsupported, "this state machine does not implement TakeSnapshot");
  }

  // Replaces the whole state with what a Snapshot wrote.
  virtual Status Restore(SnapshotReader& /*in*/) {
    return {StatusCode::kUnsupported, "this state machine does not implement Restore"};
  }
};

}  // namespace synod
