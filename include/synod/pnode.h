// The node that a service embeds.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "synod/cluster.h"
#include "synod/digest.h"
#include "synod/events.h"
#include "synod/export.h"
#include "synod/function.h"
#include "synod/members.h"
#include "synod/node_status.h"
#include "synod/options.h"
#include "synod/state_machine.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// Proof that a value is synced on a majority and was executed: on this node, if it is a member.
struct Receipt {
  std::string result;  // What Execute returned.
  Position position;
  Term term;
  bool repeated = false;  // All of this is of an earlier proposal with the same request id.
};

// A command as it was executed. Repeats, skipped values and those whose `if_term` failed are none.
struct LoggedCommand {
  Smid smid;
  std::string value;
  Position position;
  Term term;
  std::chrono::system_clock::time_point time;
  NodeId proposer;
  bool wake_up = false;  // It went to StateMachine::WakeUp.
};

struct LogPage {
  std::vector<LoggedCommand> commands;

  // The first position that the page does not cover. It is `from` again only if this node has not
  // executed that instance yet.
  Position next;
};

using ProposeCallback = Function<void(Result<Receipt>)>;
using ReadCallback = Function<void(Result<std::string>)>;
using ReadLogCallback = Function<void(Result<LogPage>)>;
using TermCallback = Function<void(Result<Term>)>;
using PositionCallback = Function<void(Result<Position>)>;
using MembersCallback = Function<void(Result<GroupMembers>)>;
using ChangeAllCallback = Function<void(Result<ChangeProgress>)>;
using GroupCallback = Function<void(Result<GroupId>)>;
using ComparisonCallback = Function<void(Result<Comparison>)>;
using BackupCallback = Function<void(Result<BackupProgress>)>;
using LocationCallback = Function<void(Result<GroupLocation>)>;
using ClusterStatusCallback = Function<void(Result<ClusterStatus>)>;

// The group of `key` among `group_count` (not zero): XXH64(key, seed 0) modulo group_count.
// It will never change, so clients may compute it too.
SYNOD_EXPORT GroupId GroupOf(std::string_view key, std::uint64_t group_count);

// All methods are thread-safe. One may run the protocol on the calling thread, and with it the
// Logger, the Metrics and Transport::Send. So hold no lock that they or its callback take.
//
// A call on a group works on any node of the cluster, unless it is about this node's own replica.
// Such a call waits while a new member makes its replica. On other nodes it fails with NotMember,
// and names the members. Any call on a group can fail with UnknownGroup, GroupStopped, Stopped,
// DeadlineExceeded or a code of overload. Async calls copy their arguments. `done` may be null,
// except in ReadWithAsync.
//
// A callback runs exactly once, normally on one of the node's threads. A refusal runs inside the
// call instead if the node has stopped or thousands of refusals are already queued. Callbacks
// should be quick. They, listeners and state machines may make any call that does not block;
// a blocking call fails at once with WouldDeadlock. A callback must not retry after Stopped.
// Callbacks may run side by side, and before their call returns. An exception from one is logged.
class SYNOD_EXPORT PNode {
 public:
  // Opens the data directory and starts listening. Does not wait for peers or for the replay, but
  // state machines may be called before it returns. Fails with InvalidArgument, DirectoryLocked,
  // ForeignDirectory, AddressUnavailable, StateMachineError if a factory throws, or a disk's error.
  static Result<std::unique_ptr<PNode>> Start(Options options);

  PNode(const PNode&) = delete;
  PNode& operator=(const PNode&) = delete;

  // Stops the node. From one of its own callbacks, the stop finishes in the background.
  ~PNode();

  NodeId id() const;
  std::uint64_t group_count() const;
  GroupId GroupOf(std::string_view key) const;

  // Gets `value` chosen, through whichever node is master, and blocks until it has been executed:
  // on this node, if that is a member. After a failure, Status::outcome_unknown() tells whether it
  // may have been executed. Values given to one group through one node execute in the order given.
  // It is refused with UnknownStateMachine, ValueTooLarge, NoSpace while the disk is nearly full,
  // TooManyRequestIds, or NotUpgraded if a voter has last reported that it lacks `smid`.
  Result<Receipt> Propose(GroupId group, Smid smid, std::string_view value,
                          const ProposeOptions& options = {});

  // The same without blocking. A group's successes call back in order.
  void ProposeAsync(GroupId group, Smid smid, std::string_view value, ProposeCallback done,
                    const ProposeOptions& options = {});

  // Blocks until a replica is as current as `options` ask, and returns what its Query returned.
  // That is this node's, if it is a member.
  Result<std::string> Read(GroupId group, Smid smid, std::string_view query,
                           const ReadOptions& options = {});
  void ReadAsync(GroupId group, Smid smid, std::string_view query, ReadCallback done,
                 const ReadOptions& options = {});

  // Like Read on this node's own replica, but returns `read(machine)`, which runs between two
  // Executes. It must not change replicated state. Fails with InvalidArgument if the state machine
  // is not a `Machine`, and with StateMachineError if `read` throws. `read` runs at most once, and
  // returns no reference.
  template <typename Machine, typename F, typename T = std::invoke_result_t<F&, Machine&>>
  Result<T> ReadWith(GroupId group, Smid smid, F read, const ReadOptions& options = {}) {
    auto answer = std::make_shared<std::optional<T>>();
    return Unwrap(Visit(group, smid, Wrap<Machine>(std::move(read), answer), options), *answer);
  }

  // `done` takes a Result of what `read` returns.
  template <typename Machine, typename F, typename Done>
  void ReadWithAsync(GroupId group, Smid smid, F read, Done done, const ReadOptions& options = {}) {
    auto answer = std::make_shared<std::optional<std::invoke_result_t<F&, Machine&>>>();
    VisitAsync(
        group, smid, Wrap<Machine>(std::move(read), answer),
        [answer, done = std::move(done)](const Result<std::string>& visited) mutable {
          done(Unwrap(visited, *answer));
        },
        options);
  }

  // Passes `value` to StateMachine::OnNote on the group's master, outside the log: for heartbeats
  // and other soft state. Never blocks. Success means only that it was taken. It may still be lost,
  // as it is while there is no master, and may come late or twice. At most kMaxNoteBytes.
  Status TellMaster(GroupId group, Smid smid, std::string_view value,
                    const TellOptions& options = {});

  // The commands at `from` and after, in the instances that this node has executed. Fails with
  // Trimmed, saying where the log starts, if that instance is gone. The default position is the
  // very beginning.
  Result<LogPage> ReadLog(GroupId group, Position from, const ReadLogOptions& options = {});
  void ReadLogAsync(GroupId group, Position from, ReadLogCallback done,
                    const ReadLogOptions& options = {});

  // Waits until this node has executed the instance of `position`. Returns how far it has executed.
  Result<Position> WaitFor(GroupId group, Position position, const WaitOptions& options = {});
  void WaitForAsync(GroupId group, Position position, PositionCallback done,
                    const WaitOptions& options = {});

  // Returns once this node has a durable checkpoint of all that it had executed before the call,
  // with the position that it covers. Unsupported if a state machine has no snapshots.
  Result<Position> Checkpoint(GroupId group, const CheckpointOptions& options = {});
  void CheckpointAsync(GroupId group, PositionCallback done, const CheckpointOptions& options = {});

  // Replaces the state of this node's replica of the group with a snapshot from another member, and
  // returns the position that it covers. The replica goes on voting, and other groups go on
  // serving. A group that has stopped here executes again, from its own log if it has no checkpoint
  // and no member gives a snapshot. InvalidArgument for a sole member that has not stopped.
  Result<Position> RebuildReplica(GroupId group, const RebuildOptions& options = {});
  void RebuildReplicaAsync(GroupId group, PositionCallback done,
                           const RebuildOptions& options = {});

  // Has every replica and every replay pass over the command at `position`, for good, and returns
  // that position. Each member reloads its state machines and goes on. It counts as a change of
  // members. InvalidArgument unless each member shows `position` as its
  // GroupStatus::failing_command. NotReady if one is down: see SkipOptions::force.
  Result<Position> SkipCommand(GroupId group, Position position, const SkipOptions& options = {});
  void SkipCommandAsync(GroupId group, Position position, PositionCallback done,
                        const SkipOptions& options = {});

  // Has the group's replicas compare their digests at one position after all that had succeeded
  // before the call. A difference is no failure of the call. Unsupported if no state machine of the
  // group implements TakeDigest, and NotUpgraded if the master runs release 1.0.
  Result<Comparison> CompareReplicas(GroupId group, const CompareOptions& options = {});
  void CompareReplicasAsync(GroupId group, ComparisonCallback done,
                            const CompareOptions& options = {});

  // Vouches for this node's data directory, when NodeStatus::directory says that it is a copy which
  // too few peers have confirmed, or that it has met another history. If that is mistaken,
  // acknowledged values can be lost. It refuses a directory that is known to be an old copy or is
  // damaged. Never blocks.
  Status TrustDirectory(const TrustOptions& options = {});

  // Copies every group of the cluster into `directory`, on this node's machine, while it serves.
  // Each group's copy holds all that had succeeded in it before the call. The directory must be new
  // or empty, and is a backup only after success. `synodctl restore` makes a cluster from it.
  // While one is under way, another fails with TooManyWaiters.
  Result<BackupProgress> Backup(std::string_view directory, const BackupOptions& options = {});
  void BackupAsync(std::string_view directory, BackupCallback done,
                   const BackupOptions& options = {});

  // While paused, this node keeps its whole log, however large. Checkpoints go on, and one from a
  // peer still replaces the log before it. A pause ends when the node stops. Neither call blocks.
  void PauseTrimming(const TrimOptions& options = {});
  void ResumeTrimming(const TrimOptions& options = {});

  // Makes `to` the group's master, once it has caught up, and returns its term.
  // The group then stays there, whatever the balance, until its next election. After a
  // timeout the move may still happen. InvalidArgument if `to` is no voter or has priority zero.
  Result<Term> TransferMaster(GroupId group, NodeId to, const MasterOptions& options = {});
  void TransferMasterAsync(GroupId group, NodeId to, TermCallback done,
                           const MasterOptions& options = {});

  // The same to whichever other node is best placed. Succeeds at once if another is master already.
  // InvalidArgument if no other voter may lead.
  Result<Term> Resign(GroupId group, const MasterOptions& options = {});
  void ResignAsync(GroupId group, TermCallback done, const MasterOptions& options = {});

  // Replaces Options::master_priority until the node stops. Zero hands over every group. Never
  // blocks.
  void SetMasterPriority(std::uint32_t priority, const PriorityOptions& options = {});

  // Changes the group's members while it serves, and returns them once a majority of the new voters
  // has taken over. It starts a new term. One node's changes to a group wait for each other. After
  // a failure with outcome_unknown(), some or all of the change may have happened or may yet.
  Result<GroupMembers> ChangeMembers(GroupId group, const MemberChange& change,
                                     const ChangeOptions& options = {});
  void ChangeMembersAsync(GroupId group, const MemberChange& change, MembersCallback done,
                          const ChangeOptions& options = {});

  // The same in every group of the cluster that the change concerns, many at a time. It stops at
  // the first failure. Repeating it, here or on another node, goes on where it stopped. A
  // replacement fails with InvalidArgument if neither of its nodes is in any group.
  Result<ChangeProgress> ChangeAllGroups(const MemberChange& change,
                                         const ChangeAllOptions& options = {});
  void ChangeAllGroupsAsync(const MemberChange& change, ChangeAllCallback done,
                            const ChangeAllOptions& options = {});

  // Makes a group beside the fixed ones, and returns its id once it has a master. The id has never
  // been used, so keep it where clients can look it up. `members` must be running; their version
  // is ignored. With Options::replicas in force, there need be none. After a failure with
  // outcome_unknown(), GetClusterStatus may show the group.
  Result<GroupId> CreateGroup(const GroupMembers& members, const CreateOptions& options = {});
  void CreateGroupAsync(const GroupMembers& members, GroupCallback done,
                        const CreateOptions& options = {});

  // Ends a group that CreateGroup made, for good, and returns its id. Each member drops its state
  // machines, log and checkpoints. It succeeds if that has happened already.
  Result<GroupId> DestroyGroup(GroupId group, const DestroyOptions& options = {});
  void DestroyGroupAsync(GroupId group, GroupCallback done, const DestroyOptions& options = {});

  // Asks the cluster for the group's present members and master.
  Result<GroupLocation> LocateGroup(GroupId group, const LocateOptions& options = {});
  void LocateGroupAsync(GroupId group, LocationCallback done, const LocateOptions& options = {});

  // Asks every node that is up about itself and its groups.
  Result<ClusterStatus> GetClusterStatus(const ClusterStatusOptions& options = {});
  void GetClusterStatusAsync(ClusterStatusCallback done, const ClusterStatusOptions& options = {});

  // Moves every replica off `node`, which may be down, and then retires it: no node listens to its
  // id again. It goes on after a timeout or a restart, and repeating it waits for that. It fails
  // with InvalidArgument for an unknown node, or if too few others are left for the replicas. Once
  // it has begun, so does a call that would add or promote `node`.
  Result<ChangeProgress> Decommission(NodeId node, const DecommissionOptions& options = {});
  void DecommissionAsync(NodeId node, ChangeAllCallback done,
                         const DecommissionOptions& options = {});

  // Takes back a decommission that has yet to end, and returns no progress. InvalidArgument once
  // the node is retired.
  Result<ChangeProgress> Recommission(NodeId node, const PlacementOptions& options = {});
  void RecommissionAsync(NodeId node, ChangeAllCallback done, const PlacementOptions& options = {});

  // While placement is paused, the whole cluster starts no move, not even for a dead node. A pause
  // outlasts restarts. Neither call returns any progress.
  Result<ChangeProgress> PausePlacement(const PlacementOptions& options = {});
  void PausePlacementAsync(ChangeAllCallback done, const PlacementOptions& options = {});
  Result<ChangeProgress> ResumePlacement(const PlacementOptions& options = {});
  void ResumePlacementAsync(ChangeAllCallback done, const PlacementOptions& options = {});

  // Sets the master priority of `node` to zero until it stops, and waits until each group that it
  // led has another master. It fails with NoMajority if no other voter may lead some group.
  Result<ChangeProgress> Drain(NodeId node, const DrainOptions& options = {});
  void DrainAsync(NodeId node, ChangeAllCallback done, const DrainOptions& options = {});

  // Deletes what `node` keeps of the groups of which it is no member any more, each once a majority
  // of its new voters holds its whole history. With Options::replicas in force, that happens
  // unasked.
  Result<ChangeProgress> DropLeftGroups(NodeId node, const DropOptions& options = {});
  void DropLeftGroupsAsync(NodeId node, ChangeAllCallback done, const DropOptions& options = {});

  // The groups of which this node is a member, in order. Never blocks.
  std::vector<GroupId> ListGroups(const StatusOptions& options = {}) const;

  // True on at most one node at a time, while clock rates differ by less than 5%, and only once
  // that node has executed all earlier terms. Never blocks. False for an unknown group.
  bool IsMaster(GroupId group, const StatusOptions& options = {}) const;

  // The group's term while IsMaster is true, and otherwise nothing. As ProposeOptions::if_term, it
  // fences what this node decides as the master.
  std::optional<Term> MasterTerm(GroupId group, const StatusOptions& options = {}) const;

  // About what Command::time would be now. Use it, not this machine's clock, to judge stored
  // deadlines outside Execute. It is no earlier than any command executed here. Never blocks.
  Result<std::chrono::system_clock::time_point> GetGroupTime(
      GroupId group, const StatusOptions& options = {}) const;

  // These never block, and answer from this node's own knowledge. The second looks at each group
  // that it holds.
  Result<GroupStatus> GetGroupStatus(GroupId group, const StatusOptions& options = {}) const;
  Result<NodeStatus> GetNodeStatus(const StatusOptions& options = {}) const;

  // The settings start as in Options, and a change lasts until the node stops. Settings that Start
  // would refuse change nothing. Neither call blocks.
  Settings GetSettings(const SettingsOptions& options = {}) const;
  Status SetSettings(const Settings& settings, const SettingsOptions& options = {});

  // Reads Options::cluster_key_file or the files of Options::tls again. After a failure the node
  // keeps what it had. It may block. InvalidArgument if the node has neither.
  Status ReloadTls(const ReloadOptions& options = {});

  // Tells `listener` the present state and then each change, in order, on one thread. A listener
  // that falls far behind is told only the latest state of each group and peer. The node owns
  // it, and may call it before this returns.
  SubscriptionId Subscribe(EventListener listener, const SubscribeOptions& options = {});

  // No call of the listener starts after this. Unless made from a callback or listener, it also
  // waits for one that is running.
  void Unsubscribe(SubscriptionId subscription, const UnsubscribeOptions& options = {});

  // Hands over its groups, ends every pending call, closes the log and frees the port, the
  // directory and all but a few idle threads. It waits for running callbacks and state machines. No
  // callback of an earlier call follows it. Stopping twice is harmless. A failure other than
  // WouldDeadlock comes from closing the log, and the node has stopped all the same.
  Status Stop(const StopOptions& options = {});

 private:
  friend class Node;
  class Impl;
  using Visitor = Function<Result<std::string>(StateMachine&)>;

  explicit PNode(std::unique_ptr<Impl> impl);

  Result<std::string> Visit(GroupId group, Smid smid, Visitor visitor, const ReadOptions& options);
  void VisitAsync(GroupId group, Smid smid, Visitor visitor, ReadCallback done,
                  const ReadOptions& options);

  template <typename Machine, typename F, typename T>
  static Visitor Wrap(F read, const std::shared_ptr<std::optional<T>>& answer) {
    return [read = std::move(read), answer](StateMachine& any) mutable -> Result<std::string> {
      auto* machine = dynamic_cast<Machine*>(&any);
      if (machine == nullptr) {
        return Status(StatusCode::kInvalidArgument, "the state machine is of another type");
      }
      answer->emplace(read(*machine));
      return std::string();
    };
  }

  template <typename T>
  static Result<T> Unwrap(const Result<std::string>& visited, std::optional<T>& answer) {
    if (!answer.has_value()) return visited.status();
    return std::move(*answer);
  }

  std::unique_ptr<Impl> impl_;
};

}  // namespace synod
