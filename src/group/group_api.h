#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "group/apply/applier.h"
#include "group/calls/master_calls.h"
#include "group/calls/read_queue.h"
#include "group/env/group_clock.h"
#include "group/env/lease_grants.h"
#include "group/env/services.h"
#include "group/lazy_maintenance.h"
#include "group/members/member_calls.h"
#include "group/note_router.h"
#include "group/status_board.h"
#include "synod/pnode.h"

namespace synod {

// All that threads other than the loop may do with a group: it queues calls for the parts that
// answer them, and reads the StatusBoard. Each call ends in its callback, refusals too.
// Thread-safe.
class GroupApi {
 public:
  // All of these outlive it. It uses only their thread-safe methods.
  struct Parts {
    const StatusBoard& board;
    const GroupClock& clock;
    ReadQueue& reads;
    Applier& applier;
    NoteRouter& notes;
    MasterCalls& master_calls;
    MemberCalls& member_calls;
    LazyMaintenance& maintenance;
  };

  GroupApi(GroupId group, const Services& services, const LeaseGrants& grants, const Parts& parts)
      : group_(group), services_(services), grants_(grants), parts_(parts) {}

  GroupId id() const { return group_; }

  // Fails unless the replica has a state machine of this SMID.
  Status CheckMachine(Smid smid) const;

  // PNode describes these.
  void Read(PendingRead read, const ReadOptions& options);
  Status TellMaster(Smid smid, std::string_view value);
  void ReadLog(Position from, ReadLogCallback done, const ReadLogOptions& options);
  void WaitFor(Position position, PositionCallback done, const WaitOptions& options);
  void TakeCheckpoint(PositionCallback done, const CheckpointOptions& options);
  void Rebuild(PositionCallback done, const RebuildOptions& options);
  void Compare(ComparisonCallback done, const CompareOptions& options);
  std::optional<Term> MasterTerm() const;
  WallTime Now() const;
  GroupStatus status() const;

  // As above, for a read whose deadline and position are set.
  void Read(PendingRead read, Consistency consistency);

  // For a backup.
  void ExportTo(ExportPlace place, Checkpointer::Exports::Callback done, Duration timeout);

  // If `to` is zero, any other node will do.
  void TransferMaster(NodeId to, TermCallback done, const MasterOptions& options);

  // Changes the members or destroys the group.
  void Change(const ChangeGoal& goal, MembersCallback done, Duration timeout);

  // Why this node is no member, if so. Cheap while it is one.
  Status Refusal() const;
  bool serves() const { return !parts_.board.refusing(); }

  // Whether this node is the group's master and holds its lease, even if it cannot execute.
  bool Leads() const;

  // What a survey of the cluster needs. It is cheaper than status().
  struct Summary {
    GroupMembers members;
    NodeId arriving{};  // As in Membership, like the next two.
    NodeId preferred{};
    std::shared_ptr<const std::string> roster{};
    bool listed = false;
    bool leads = false;
    std::uint64_t commands = 0;
    Status trouble{};  // Why the replica has stopped, is failing or is damaged.
  };
  Summary Summarize() const;

  // Whether this node has been removed, and does not know that the others have taken over.
  bool leaving() const { return parts_.board.leaving; }

  // Whether the members name this node, even if by a data directory that it has lost.
  bool listed() const;

  // Why this replica is not ready, such as "has no master". Empty if it is ready.
  std::string_view WhyNotReady(Time lease_ago) const;

  // Whether this replica has stopped, or its state machines fail again and again.
  bool failing() const;

  // Once the loop has halted and the workers have stopped: ends every call.
  void Close(const Status& why);

 private:
  const GroupId group_;
  const Services& services_;
  const LeaseGrants& grants_;
  const Parts parts_;
};

}  // namespace synod
