// The public calls. Each hands over to GroupCalls or to the ClusterManager, and each blocking one
// waits for its asynchronous form.
#include "synod/pnode.h"

#include <xxhash.h>

#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/group_api.h"
#include "group/members/change_plan.h"
#include "node/api/blocking.h"
#include "node/api/check_options.h"
#include "node/api/group_calls.h"
#include "node/api/pnode_impl.h"
#include "node/backup/backups.h"
#include "node/cluster/change_all.h"
#include "node/cluster/node_operations.h"
#include "node/cluster/roster_editor.h"

namespace synod {
namespace {

// Ends a call that was never taken.
template <typename Callback>
void Refuse(Node& node, Callback& done, Status why) {
  node.resources().notifier.Refuse(std::move(done), std::move(why));
}

// Starts a call on the whole cluster, about `subject`.
void Operate(Node& node, NodeId subject, Duration timeout, Operation::OnProgress on_progress,
             ChangeAllCallback done, const auto& start) {
  if (node.resources().halted) return Refuse(node, done, NodeStopped());
  if (subject == NodeId{}) {
    return Refuse(node, done, {StatusCode::kInvalidArgument, "there is no node 0"});
  }
  start(node.cluster().Begin(timeout, std::move(on_progress), std::move(done)));
}

// No node listens to a retired one, so a change that needs its answer could only time out.
Status CheckChangeOn(Node& node, const MemberChange& change) {
  using enum MemberChange::Kind;
  SYNOD_RETURN_IF_ERROR(CheckChange(change));
  if (change.kind == kRemove || change.kind == kDemote) return Status::Ok();
  return CheckNotRetired(*node.cluster().env().roster(),
                         change.kind == kReplace ? change.replacement : change.node);
}

Status OnlyForTheOwner(std::string_view method) {
  return Error(StatusCode::kInvalidArgument, method, " needs the PNode that Start has returned");
}

}  // namespace

GroupId GroupOf(std::string_view key, std::uint64_t group_count) {
  return GroupId{group_count == 0 ? 0 : XXH64(key.data(), key.size(), 0) % group_count};
}

Result<std::unique_ptr<PNode>> PNode::Start(Options options) {
  auto extensions = std::make_shared<Extensions>();
  SYNOD_RETURN_IF_ERROR(extensions->Make(options));
  SYNOD_RETURN_IF_ERROR(CheckOptions(options));
  try {
    SYNOD_ASSIGN_OR_RETURN(std::unique_ptr<NodeHost> host, NodeHost::Start(std::move(options)));
    Node& node = host->node();
    std::unique_ptr<PNode> api(new PNode(std::make_unique<Impl>(node, std::move(host))));
    api->impl_->extensions = std::move(extensions);
    SYNOD_RETURN_IF_ERROR(api->impl_->extensions->Start(*api));
    return api;
  } catch (const std::system_error& error) {
    return Error(StatusCode::kIoError, "the system refused a thread or descriptor: ", error.what());
  }
}

PNode::PNode(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

PNode::~PNode() {
  NodeHost* const host = impl_->host.get();
  if (host == nullptr) return;
  if (host->InsideCallback()) {
    impl_->extensions->Stop();
    host->DestroyLater(std::move(impl_));
  } else {
    static_cast<void>(host->Stop({}));  // While callbacks can still use this object.
    impl_->extensions->Stop();
  }
}

Status PNode::Stop(const StopOptions& options) {
  if (OnLibraryThread()) return WouldDeadlock();
  if (impl_->host == nullptr) return OnlyForTheOwner("Stop");
  if (impl_->host->InsideCallback()) return WouldDeadlock();
  // A callback that the stop runs may destroy this object.
  const std::shared_ptr<Extensions> extensions = impl_->extensions;
  Status stopped = impl_->host->Stop(options);
  extensions->Stop();
  return stopped;
}

NodeId PNode::id() const { return impl_->node.options().node_id; }
std::uint64_t PNode::group_count() const { return impl_->node.options().group_count; }
GroupId PNode::GroupOf(std::string_view key) const { return synod::GroupOf(key, group_count()); }

// Values and reads.

Result<Receipt> PNode::Propose(GroupId group, Smid smid, std::string_view value,
                               const ProposeOptions& options) {
  return Await<Receipt>(
      [&](ProposeCallback done) { ProposeAsync(group, smid, value, std::move(done), options); });
}

void PNode::ProposeAsync(GroupId group, Smid smid, std::string_view value, ProposeCallback done,
                         const ProposeOptions& options) {
  impl_->node.calls().Propose(group, smid, value, std::move(done), options);
}

Result<std::string> PNode::Read(GroupId group, Smid smid, std::string_view query,
                                const ReadOptions& options) {
  return Await<std::string>(
      [&](ReadCallback done) { ReadAsync(group, smid, query, std::move(done), options); });
}

void PNode::ReadAsync(GroupId group, Smid smid, std::string_view query, ReadCallback done,
                      const ReadOptions& options) {
  impl_->node.calls().Read(group, smid, query, std::move(done), options);
}

Result<std::string> PNode::Visit(GroupId group, Smid smid, Visitor visitor,
                                 const ReadOptions& options) {
  return Await<std::string>([&](ReadCallback done) {
    VisitAsync(group, smid, std::move(visitor), std::move(done), options);
  });
}

void PNode::VisitAsync(GroupId group, Smid smid, Visitor visitor, ReadCallback done,
                       const ReadOptions& options) {
  GroupCalls& calls = impl_->node.calls();
  calls.OnReplica(group, std::move(done), options,
                  [&calls, smid, visitor = std::move(visitor)](GroupApi& replica, ReadCallback end,
                                                               const ReadOptions& rest) mutable {
                    Status why = replica.CheckMachine(smid);
                    if (why.ok()) why = calls.checks().ForRead(rest.consistency);
                    if (!why.ok()) return calls.Refuse(end, std::move(why));
                    replica.Read({smid, std::move(visitor), std::move(end)}, rest);
                  });
}

Status PNode::TellMaster(GroupId group, Smid smid, std::string_view value,
                         const TellOptions& /*options*/) {
  return impl_->node.calls().TellMaster(group, smid, value);
}

Result<LogPage> PNode::ReadLog(GroupId group, Position from, const ReadLogOptions& options) {
  return Await<LogPage>(
      [&](ReadLogCallback done) { ReadLogAsync(group, from, std::move(done), options); });
}

void PNode::ReadLogAsync(GroupId group, Position from, ReadLogCallback done,
                         const ReadLogOptions& options) {
  impl_->node.calls().OnReplica(
      group, std::move(done), options,
      [from](GroupApi& replica, ReadLogCallback end, const ReadLogOptions& rest) {
        replica.ReadLog(from, std::move(end), rest);
      });
}

Result<Position> PNode::WaitFor(GroupId group, Position position, const WaitOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { WaitForAsync(group, position, std::move(done), options); });
}

void PNode::WaitForAsync(GroupId group, Position position, PositionCallback done,
                         const WaitOptions& options) {
  GroupCalls& calls = impl_->node.calls();
  calls.OnReplica(
      group, std::move(done), options,
      [&calls, position](GroupApi& replica, PositionCallback end, const WaitOptions& rest) {
        if (Status why = calls.checks().ForRead(rest.consistency); !why.ok()) {
          return calls.Refuse(end, std::move(why));
        }
        replica.WaitFor(position, std::move(end), rest);
      });
}

// A replica's state.

Result<Position> PNode::Checkpoint(GroupId group, const CheckpointOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { CheckpointAsync(group, std::move(done), options); });
}

void PNode::CheckpointAsync(GroupId group, PositionCallback done,
                            const CheckpointOptions& options) {
  impl_->node.calls().OnReplica(
      group, std::move(done), options,
      [](GroupApi& replica, PositionCallback end, const CheckpointOptions& rest) {
        replica.TakeCheckpoint(std::move(end), rest);
      });
}

Result<Position> PNode::RebuildReplica(GroupId group, const RebuildOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { RebuildReplicaAsync(group, std::move(done), options); });
}

void PNode::RebuildReplicaAsync(GroupId group, PositionCallback done,
                                const RebuildOptions& options) {
  impl_->node.calls().OnReplica(
      group, std::move(done), options,
      [](GroupApi& replica, PositionCallback end, const RebuildOptions& rest) {
        replica.Rebuild(std::move(end), rest);
      });
}

Result<Position> PNode::SkipCommand(GroupId group, Position position, const SkipOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { SkipCommandAsync(group, position, std::move(done), options); });
}

// A skip is decided as a change of members is.
void PNode::SkipCommandAsync(GroupId group, Position position, PositionCallback done,
                             const SkipOptions& options) {
  auto report = [position, done = std::move(done)](const Result<GroupMembers>& end) mutable {
    if (done) done(end.ok() ? Result<Position>(position) : end.status());
  };
  impl_->node.calls().Change(group, {.force = options.force, .skip = position}, std::move(report),
                             options.timeout);
}

Result<Comparison> PNode::CompareReplicas(GroupId group, const CompareOptions& options) {
  return Await<Comparison>(
      [&](ComparisonCallback done) { CompareReplicasAsync(group, std::move(done), options); });
}

void PNode::CompareReplicasAsync(GroupId group, ComparisonCallback done,
                                 const CompareOptions& options) {
  impl_->node.calls().Compare(group, std::move(done), options.timeout);
}

Result<BackupProgress> PNode::Backup(std::string_view directory, const BackupOptions& options) {
  return Await<BackupProgress>(
      [&](BackupCallback done) { BackupAsync(directory, std::move(done), options); });
}

void PNode::BackupAsync(std::string_view directory, BackupCallback done,
                        const BackupOptions& options) {
  if (impl_->node.resources().halted) return Refuse(impl_->node, done, NodeStopped());
  impl_->node.backups().Start(std::string(directory), std::move(done), options);
}

// Masters and members.

Result<Term> PNode::TransferMaster(GroupId group, NodeId to, const MasterOptions& options) {
  return Await<Term>(
      [&](TermCallback done) { TransferMasterAsync(group, to, std::move(done), options); });
}

void PNode::TransferMasterAsync(GroupId group, NodeId to, TermCallback done,
                                const MasterOptions& options) {
  if (to == NodeId{}) {
    return Refuse(impl_->node, done, {StatusCode::kInvalidArgument, "there is no node 0"});
  }
  impl_->node.calls().TransferMaster(group, to, std::move(done), options.timeout);
}

Result<Term> PNode::Resign(GroupId group, const MasterOptions& options) {
  return Await<Term>([&](TermCallback done) { ResignAsync(group, std::move(done), options); });
}

void PNode::ResignAsync(GroupId group, TermCallback done, const MasterOptions& options) {
  impl_->node.calls().TransferMaster(group, NodeId{}, std::move(done), options.timeout);
}

Result<GroupMembers> PNode::ChangeMembers(GroupId group, const MemberChange& change,
                                          const ChangeOptions& options) {
  return Await<GroupMembers>(
      [&](MembersCallback done) { ChangeMembersAsync(group, change, std::move(done), options); });
}

void PNode::ChangeMembersAsync(GroupId group, const MemberChange& change, MembersCallback done,
                               const ChangeOptions& options) {
  if (Status why = CheckChangeOn(impl_->node, change); !why.ok()) {
    return Refuse(impl_->node, done, std::move(why));
  }
  impl_->node.calls().Change(group, {change, options.force, options.if_version}, std::move(done),
                             options.timeout);
}

Result<ChangeProgress> PNode::ChangeAllGroups(const MemberChange& change,
                                              const ChangeAllOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { ChangeAllGroupsAsync(change, std::move(done), options); });
}

void PNode::ChangeAllGroupsAsync(const MemberChange& change, ChangeAllCallback done,
                                 const ChangeAllOptions& options) {
  if (Status why = CheckChangeOn(impl_->node, change); !why.ok()) {
    return Refuse(impl_->node, done, std::move(why));
  }
  Operate(impl_->node, change.node, options.timeout, options.on_progress, std::move(done),
          [&](const auto& operation) { ChangeAll(operation, change, options.force); });
}

Result<GroupId> PNode::CreateGroup(const GroupMembers& members, const CreateOptions& options) {
  return Await<GroupId>(
      [&](GroupCallback done) { CreateGroupAsync(members, std::move(done), options); });
}

void PNode::CreateGroupAsync(const GroupMembers& members, GroupCallback done,
                             const CreateOptions& options) {
  const bool leaves_choice = members.voters.empty() && members.observers.empty();
  impl_->node.calls().Create(leaves_choice ? impl_->node.cluster().ChooseMembers() : members,
                             std::move(done), options.timeout);
}

Result<GroupId> PNode::DestroyGroup(GroupId group, const DestroyOptions& options) {
  return Await<GroupId>(
      [&](GroupCallback done) { DestroyGroupAsync(group, std::move(done), options); });
}

void PNode::DestroyGroupAsync(GroupId group, GroupCallback done, const DestroyOptions& options) {
  Node& node = impl_->node;
  if (group.value() < group_count()) {
    return Refuse(
        node, done,
        Error(StatusCode::kInvalidArgument, "group ", group, " is fixed, and cannot be destroyed"));
  }
  // Only the group's last membership shows that it has been, and is no more.
  auto report = [&node, group, done = std::move(done)](const Result<GroupMembers>& end) mutable {
    const bool gone =
        end.ok() || (end.status().code() == StatusCode::kUnknownGroup && node.HasEnded(group));
    if (done) done(gone ? Result<GroupId>(group) : end.status());
  };
  node.calls().Change(group, {}, std::move(report), options.timeout);
}

// The cluster.

Result<GroupLocation> PNode::LocateGroup(GroupId group, const LocateOptions& options) {
  return Await<GroupLocation>(
      [&](LocationCallback done) { LocateGroupAsync(group, std::move(done), options); });
}

void PNode::LocateGroupAsync(GroupId group, LocationCallback done, const LocateOptions& options) {
  impl_->node.calls().Locate(group, std::move(done), options.timeout);
}

Result<ClusterStatus> PNode::GetClusterStatus(const ClusterStatusOptions& options) {
  return Await<ClusterStatus>(
      [&](ClusterStatusCallback done) { GetClusterStatusAsync(std::move(done), options); });
}

void PNode::GetClusterStatusAsync(ClusterStatusCallback done, const ClusterStatusOptions& options) {
  if (impl_->node.resources().halted) return Refuse(impl_->node, done, NodeStopped());
  impl_->node.cluster().GetStatus(options.timeout, std::move(done));
}

Result<ChangeProgress> PNode::Decommission(NodeId node, const DecommissionOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { DecommissionAsync(node, std::move(done), options); });
}

void PNode::DecommissionAsync(NodeId node, ChangeAllCallback done,
                              const DecommissionOptions& options) {
  Operate(impl_->node, node, options.timeout, options.on_progress, std::move(done),
          [&](const auto& operation) { synod::Decommission(operation, node); });
}

Result<ChangeProgress> PNode::Recommission(NodeId node, const PlacementOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { RecommissionAsync(node, std::move(done), options); });
}

void PNode::RecommissionAsync(NodeId node, ChangeAllCallback done,
                              const PlacementOptions& options) {
  Operate(impl_->node, node, options.timeout, nullptr, std::move(done),
          [&](const auto& operation) { synod::Recommission(operation, node); });
}

Result<ChangeProgress> PNode::PausePlacement(const PlacementOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { PausePlacementAsync(std::move(done), options); });
}

void PNode::PausePlacementAsync(ChangeAllCallback done, const PlacementOptions& options) {
  Operate(impl_->node, id(), options.timeout, nullptr, std::move(done),
          [](const auto& operation) { SetPaused(operation, true); });
}

Result<ChangeProgress> PNode::ResumePlacement(const PlacementOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { ResumePlacementAsync(std::move(done), options); });
}

void PNode::ResumePlacementAsync(ChangeAllCallback done, const PlacementOptions& options) {
  Operate(impl_->node, id(), options.timeout, nullptr, std::move(done),
          [](const auto& operation) { SetPaused(operation, false); });
}

Result<ChangeProgress> PNode::Drain(NodeId node, const DrainOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { DrainAsync(node, std::move(done), options); });
}

void PNode::DrainAsync(NodeId node, ChangeAllCallback done, const DrainOptions& options) {
  Operate(impl_->node, node, options.timeout, options.on_progress, std::move(done),
          [&](const auto& operation) { synod::Drain(operation, node, options.undo); });
}

Result<ChangeProgress> PNode::DropLeftGroups(NodeId node, const DropOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { DropLeftGroupsAsync(node, std::move(done), options); });
}

void PNode::DropLeftGroupsAsync(NodeId node, ChangeAllCallback done, const DropOptions& options) {
  Operate(impl_->node, node, options.timeout, nullptr, std::move(done),
          [&](const auto& operation) { synod::DropLeftGroups(operation, node); });
}

// Status.

std::vector<GroupId> PNode::ListGroups(const StatusOptions& /*options*/) const {
  std::vector<GroupId> ids;
  for (const GroupPin& group : impl_->node.groups().PinAllLiving()) {
    if (group->serves() && group->listed()) ids.push_back(group->id());
  }
  return ids;
}

std::optional<Term> PNode::MasterTerm(GroupId group, const StatusOptions& /*options*/) const {
  const GroupPin found = impl_->node.groups().PinLiving(group);
  return found != nullptr ? found->MasterTerm() : std::nullopt;
}

bool PNode::IsMaster(GroupId group, const StatusOptions& options) const {
  return MasterTerm(group, options).has_value();
}

Result<WallTime> PNode::GetGroupTime(GroupId group, const StatusOptions& /*options*/) const {
  SYNOD_RETURN_IF_ERROR(impl_->node.calls().checks().ForGroup(group));
  if (const GroupPin replica = impl_->node.groups().PinLiving(group)) return replica->Now();
  return impl_->node.TimeOfAbsent(group);
}

Result<GroupStatus> PNode::GetGroupStatus(GroupId group, const StatusOptions& /*options*/) const {
  SYNOD_RETURN_IF_ERROR(impl_->node.calls().checks().ForGroup(group));
  const GroupPin replica = impl_->node.groups().PinLiving(group);
  if (replica == nullptr) return impl_->node.StatusOfAbsent(group);
  GroupStatus status = replica->status();
  const bool has_no_members = status.members.voters.empty();
  if (has_no_members && status.members.version != 0) return Destroyed(group);
  if (has_no_members && group >= kFirstCreatedGroup && status.error.ok())
    return impl_->node.StatusOfAbsent(group);
  return status;
}

Result<NodeStatus> PNode::GetNodeStatus(const StatusOptions& /*options*/) const {
  if (impl_->node.resources().halted) return NodeStopped();
  NodeStatus status = impl_->node.status();
  if (impl_->host != nullptr) impl_->host->Describe(status);
  return status;
}

SubscriptionId PNode::Subscribe(EventListener listener, const SubscribeOptions& /*options*/) {
  return impl_->node.resources().events.Subscribe(std::move(listener));
}

void PNode::Unsubscribe(SubscriptionId subscription, const UnsubscribeOptions& /*options*/) {
  impl_->node.resources().events.Unsubscribe(subscription, /*wait=*/!OnLibraryThread());
}

// The node's settings.

Settings PNode::GetSettings(const SettingsOptions& /*options*/) const {
  const NodeResources& node = impl_->node.resources();
  return {node.live.limits(), node.live.retain_bytes, node.reporter.level()};
}

Status PNode::SetSettings(const Settings& settings, const SettingsOptions& /*options*/) {
  if (impl_->node.resources().halted) return NodeStopped();
  SYNOD_RETURN_IF_ERROR(CheckSettings(settings, impl_->node.options()));
  impl_->node.SetSettings(settings);
  return Status::Ok();
}

void PNode::SetMasterPriority(std::uint32_t priority, const PriorityOptions& /*options*/) {
  impl_->node.SetMasterPriority(priority);
}

void PNode::PauseTrimming(const TrimOptions& /*options*/) { impl_->node.SetTrimmingPaused(true); }
void PNode::ResumeTrimming(const TrimOptions& /*options*/) { impl_->node.SetTrimmingPaused(false); }

Status PNode::TrustDirectory(const TrustOptions& /*options*/) {
  return impl_->node.resources().halted ? NodeStopped() : impl_->node.TrustDirectory();
}

Status PNode::ReloadTls(const ReloadOptions& /*options*/) {
  if (impl_->host == nullptr) return OnlyForTheOwner("ReloadTls");
  return impl_->host->ReloadTls();
}

}  // namespace synod
