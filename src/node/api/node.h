#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "node/runtime.h"
#include "synod/pnode.h"

namespace synod {

// A PNode without threads, sockets or blocking calls. Its methods are PNode's, and as thread-safe.
//
// To stop it: Halt, then stop the transport and the executors, then Close. Destroying it without
// that, once nothing will run its tasks, does no I/O and calls nothing back, and so is like a
// crash.
class Node {
 public:
  // Answers a read, on a worker, between two Executes.
  using Visitor = Function<Result<std::string>(StateMachine&)>;

  // Recovers the data directory on the calling thread, then starts the transport and the timers.
  // After a failure it has posted nothing.
  static Result<std::unique_ptr<Node>> Open(Options options, Runtime runtime);

  virtual ~Node() = default;

  virtual void Propose(GroupId group, Smid smid, std::string_view value, ProposeCallback done,
                       const ProposeOptions& options) = 0;
  virtual void Read(GroupId group, Smid smid, Visitor visitor, ReadCallback done,
                    const ReadOptions& options) = 0;
  virtual void Query(GroupId group, Smid smid, std::string_view query, ReadCallback done,
                     const ReadOptions& options) = 0;
  virtual Status TellMaster(GroupId group, Smid smid, std::string_view value) = 0;
  virtual void ReadLog(GroupId group, Position from, ReadLogCallback done,
                       const ReadLogOptions& options) = 0;
  virtual void WaitFor(GroupId group, Position position, PositionCallback done,
                       const WaitOptions& options) = 0;
  virtual void Checkpoint(GroupId group, PositionCallback done,
                          const CheckpointOptions& options) = 0;
  virtual void Rebuild(GroupId group, PositionCallback done, const RebuildOptions& options) = 0;
  virtual void Skip(GroupId group, Position position, PositionCallback done,
                    const SkipOptions& options) = 0;
  virtual void Compare(GroupId group, ComparisonCallback done, const CompareOptions& options) = 0;
  virtual Result<WallTime> GetGroupTime(GroupId group) const = 0;
  virtual Status TrustDirectory() = 0;
  virtual void Backup(std::string_view directory, BackupCallback done,
                      const BackupOptions& options) = 0;
  virtual void TransferMaster(GroupId group, NodeId to, TermCallback done,
                              const MasterOptions& options) = 0;
  virtual void Resign(GroupId group, TermCallback done, const MasterOptions& options) = 0;
  virtual void ChangeMembers(GroupId group, const MemberChange& change, MembersCallback done,
                             const ChangeOptions& options) = 0;
  virtual void ChangeAllGroups(const MemberChange& change, ChangeAllCallback done,
                               const ChangeAllOptions& options) = 0;
  virtual void CreateGroup(const GroupMembers& members, GroupCallback done,
                           const CreateOptions& options) = 0;
  virtual void DestroyGroup(GroupId group, GroupCallback done, const DestroyOptions& options) = 0;
  virtual std::vector<GroupId> ListGroups() const = 0;
  virtual void SetMasterPriority(std::uint32_t priority) = 0;
  virtual void SetTrimmingPaused(bool paused) = 0;
  virtual Result<NodeStatus> GetNodeStatus() const = 0;
  virtual Settings GetSettings() const = 0;
  virtual Status SetSettings(const Settings& settings) = 0;
  virtual std::optional<Term> MasterTerm(GroupId group) const = 0;
  bool IsMaster(GroupId group) const { return MasterTerm(group).has_value(); }
  virtual Result<GroupStatus> GetGroupStatus(GroupId group) const = 0;
  virtual SubscriptionId Subscribe(EventListener listener) = 0;
  virtual void Unsubscribe(SubscriptionId subscription, bool wait) = 0;

  // No call of a listener starts after this. Halt does it too.
  virtual void MuteListeners() = 0;

  // Whether it founds a cluster by itself, after a short wait, unless it hears of one. If so,
  // `done` runs once either has happened, in a round, so it must only signal.
  virtual bool FoundsAlone(Task done) = 0;

  // May come before Halt. Hands every group to another node and takes none again. `done` runs in a
  // round, so it must only signal; it does not run if the node halts first.
  virtual void HandOverAll(Task done) = 0;

  // Refuses new calls, gives up its groups, tells its peers and takes no more part.
  virtual void Halt() = 0;

  // Ends every pending call, on the calling thread, and closes the log.
  virtual Status Close() = 0;
};

}  // namespace synod
