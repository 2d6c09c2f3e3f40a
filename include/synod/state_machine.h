// What a service implements.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "synod/digest.h"
#include "synod/export.h"
#include "synod/snapshot.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

class PNode;

// One chosen value. All but the last two fields are the same on every replica and in every replay.
struct Command {
  std::string_view value;  // Valid during the call.
  GroupId group;
  Position position;
  Term term;
  std::chrono::system_clock::time_point time;  // By the majority's clocks. It never decreases.
  NodeId proposer;

  // ProposeOptions::context, on the proposing node while the caller still waits. Otherwise null.
  // It must not affect the replicated state.
  void* context = nullptr;

  // This node, for calls that do not block, such as a proposal to another group. It lasts as long
  // as the state machine and the callbacks of such calls. It must not affect the replicated state.
  PNode* node = nullptr;
};

inline constexpr std::size_t kMaxNoteBytes = std::size_t{64} << 10;

// What PNode::TellMaster has sent.
struct Note {
  std::string_view value;  // Valid during the call.
  GroupId group;
  NodeId sender;
};

// The node owns one object per group and SMID. It makes one call at a time on all the state
// machines of a group, from its own threads, so they need no locks. It destroys them when it drops
// their group or with the PNode, not in Stop, so what they refer to must outlive the PNode. It also
// replaces those of a group that has stopped: see StateMachineFactory.
class SYNOD_EXPORT StateMachine {
 public:
  virtual ~StateMachine() = default;

  // Applies a value, deterministically, and returns the proposer's answer. An application's "no"
  // is an ordinary answer. An error means a local fault that changed nothing: the same command is
  // tried again with backoff. An exception stops the group on this node.
  virtual Result<std::string> Execute(const Command& command) = 0;

  // Answers PNode::Read. An error or exception fails that read only.
  virtual Result<std::string> Query(std::string_view /*query*/) const {
    return {StatusCode::kUnsupported, "this state machine does not implement Query"};
  }

  // Freezes the present state. It should be quick: the slow part belongs in the Snapshot. An error
  // or exception fails that checkpoint only. Unsupported means that the log is never trimmed.
  virtual Result<Snapshot> TakeSnapshot() {
    return {StatusCode::kUnsupported, "this state machine does not implement TakeSnapshot"};
  }

  // Replaces the whole state with what a Snapshot wrote, here or on another node. After an error it
  // is called again with backoff, before anything else. An exception stops the group on this node.
  virtual Status Restore(SnapshotReader& /*in*/) {
    return {StatusCode::kUnsupported, "this state machine does not implement Restore"};
  }

  // Runs only on a node that is, or has just been, the group's master. So it must not change the
  // replicated state, nor anything that Execute reads. An exception is logged.
  virtual void OnNote(const Note& /*note*/) {}

  // Freezes the present state, quickly, for comparison with the other replicas'. The Digest lists
  // only what the commands so far determine. After an error or exception this replica is unchecked.
  virtual Result<Digest> TakeDigest() {
    return {StatusCode::kUnsupported, "this state machine does not implement TakeDigest"};
  }

  // The Command::time at which it next needs WakeUp, if any. It is asked after commands, restores
  // and starts, so it should be quick. Too early a time does no harm. An exception stops the group
  // on this node.
  virtual std::optional<std::chrono::system_clock::time_point> NextWakeUp() const {
    return std::nullopt;
  }

  // Like Execute, for a command with an empty value that the master proposes once the time of
  // NextWakeUp has come. It does what is due at `command.time`, which may be nothing. It is called
  // again and again while NextWakeUp stays in the past.
  virtual Status WakeUp(const Command& /*command*/) {
    return {StatusCode::kUnsupported, "this state machine does not implement WakeUp"};
  }
};

// A state machine that keeps its state on disk. A restart executes only what it lacks, and the log
// is trimmed without copying its data. docs/state-machines.md has an example.
//
// It stores Command::position atomically with that command's effects. It need not sync them until
// MakeDurable, as long as a crash leaves it as it was after some earlier command. A wake-up is a
// command like any other.
//
// An error with the code Corruption, from any method but Restore, says that its data is damaged.
// The node then calls Restore with a snapshot from another member, as it does if data has been
// lost.
class SYNOD_EXPORT OnDiskStateMachine : public StateMachine {
 public:
  // The position stored with its data, or the default one if there is none. Called before anything
  // else. No command up to it is executed again. It may be ahead of this node's log.
  virtual Result<Position> StoredPosition() = 0;

  // Follows its last command in each instance, so that it can write them together. A read may come
  // before it, and must see them. Errors and exceptions are treated like those of Execute.
  virtual Status EndBatch() { return Status::Ok(); }

  // Makes all that it has executed or restored survive a power cut, which permits trimming the log.
  virtual Status MakeDurable() = 0;

  // Called only when another replica or a backup needs it.
  Result<Snapshot> TakeSnapshot() override = 0;

  // Must store SnapshotReader::position() once all the data is in place. If a crash interrupts it,
  // StoredPosition must come back with the old state or an empty one: the snapshot may be gone too.
  Status Restore(SnapshotReader& in) override = 0;

  // With these two, the node refuses files from another cluster wherever they turn up. The first
  // follows StoredPosition, and gives the id that the second has stored, or 0. That id must not be
  // lost while any later command is kept, nor in a Restore.
  virtual Result<std::uint64_t> StoredCluster() { return 0U; }
  virtual Status StoreCluster(std::uint64_t /*cluster_id*/) { return Status::Ok(); }

  // Where its files are, for messages.
  virtual std::string Location() const { return {}; }

  // Its group has left this node, and the other members hold the whole history. It deletes its
  // files, durably, so that the next object of that group starts empty. The node makes a new object
  // for this call, which only StoredPosition and StoredCluster may precede, and repeats the call
  // after an error or a crash. Files that stay are used again if the group returns.
  virtual Status DeleteFiles() {
    return {StatusCode::kUnsupported, "this state machine does not implement DeleteFiles"};
  }
};

}  // namespace synod
