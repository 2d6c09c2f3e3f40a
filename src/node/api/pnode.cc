// The public calls. Each finds its group through CallChecks and hands over to GroupApi, and each
// blocking one waits for its asynchronous form.
#include "synod/pnode.h"

#include <xxhash.h>

#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/group_api.h"
#include "node/api/blocking.h"
#include "node/api/change_all.h"
#include "node/api/check_options.h"
#include "node/api/pnode_impl.h"

namespace synod {
namespace {

// Ends a call that was never taken.
template <typename Callback>
void Refuse(Node& node, Callback& done, Status why) {
  node.resources().notifier.Refuse(std::move(done), std::move(why));
}

}  // namespace

GroupId GroupOf(std::string_view key, std::uint64_t group_count) {
  return GroupId{group_count == 0 ? 0 : XXH64(key.data(), key.size(), 0) % group_count};
}

Result<std::unique_ptr<PNode>> PNode::Start(Options options) {
  SYNOD_RETURN_IF_ERROR(CheckOptions(options));
  try {
    SYNOD_ASSIGN_OR_RETURN(std::unique_ptr<NodeHost> host, NodeHost::Start(std::move(options)));
    Node& node = host->node();
    return std::unique_ptr<PNode>(new PNode(std::make_unique<Impl>(node, std::move(host))));
  } catch (const std::system_error& error) {
    return Error(StatusCode::kIoError, "the system refused a thread or descriptor: ", error.what());
  }
}

PNode::PNode(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

PNode::~PNode() {
  NodeHost* const host = impl_->host.get();
  if (host == nullptr) return;
  if (host->InsideCallback()) {
    host->DestroyLater(std::move(impl_));
  } else {
    static_cast<void>(host->Stop({}));  // While callbacks can still use this object.
  }
}

Status PNode::Stop(const StopOptions& options) {
  SYNOD_CHECK(impl_->host != nullptr);
  if (OnLibraryThread() || impl_->host->InsideCallback()) return WouldDeadlock();
  return impl_->host->Stop(options);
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
  const Result<GroupPin> found = impl_->node.checks().ForProposal(group, smid, value.size());
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->Propose({smid, options.if_term, value}, std::move(done), options);
}

Result<std::string> PNode::Read(GroupId group, Smid smid, std::string_view query,
                                const ReadOptions& options) {
  return Await<std::string>(
      [&](ReadCallback done) { ReadAsync(group, smid, query, std::move(done), options); });
}

void PNode::ReadAsync(GroupId group, Smid smid, std::string_view query, ReadCallback done,
                      const ReadOptions& options) {
  const Result<GroupPin> found =
      impl_->node.checks().ForRead(group, smid, query.size(), options.consistency);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  Visitor visitor = [query = std::string(query)](StateMachine& machine) {
    return machine.Query(query);
  };
  found.value()->Read({smid, std::move(visitor), std::move(done), query.size()}, options);
}

Result<std::string> PNode::Visit(GroupId group, Smid smid, Visitor visitor,
                                 const ReadOptions& options) {
  return Await<std::string>([&](ReadCallback done) {
    VisitAsync(group, smid, std::move(visitor), std::move(done), options);
  });
}

void PNode::VisitAsync(GroupId group, Smid smid, Visitor visitor, ReadCallback done,
                       const ReadOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForRead(group, smid, 0, options.consistency);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->Read({smid, std::move(visitor), std::move(done)}, options);
}

Status PNode::TellMaster(GroupId group, Smid smid, std::string_view value,
                         const TellOptions& /*options*/) {
  SYNOD_ASSIGN_OR_RETURN(const GroupPin found,
                         impl_->node.checks().ForNote(group, smid, value.size()));
  return found->TellMaster(smid, value);
}

Result<LogPage> PNode::ReadLog(GroupId group, Position from, const ReadLogOptions& options) {
  return Await<LogPage>(
      [&](ReadLogCallback done) { ReadLogAsync(group, from, std::move(done), options); });
}

void PNode::ReadLogAsync(GroupId group, Position from, ReadLogCallback done,
                         const ReadLogOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForMember(group);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->ReadLog(from, std::move(done), options);
}

Result<Position> PNode::WaitFor(GroupId group, Position position, const WaitOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { WaitForAsync(group, position, std::move(done), options); });
}

void PNode::WaitForAsync(GroupId group, Position position, PositionCallback done,
                         const WaitOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForWait(group, options.consistency);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->WaitFor(position, std::move(done), options);
}

// A replica's state.

Result<Position> PNode::Checkpoint(GroupId group, const CheckpointOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { CheckpointAsync(group, std::move(done), options); });
}

void PNode::CheckpointAsync(GroupId group, PositionCallback done,
                            const CheckpointOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForMember(group);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->TakeCheckpoint(std::move(done), options);
}

Result<Position> PNode::RebuildReplica(GroupId group, const RebuildOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { RebuildReplicaAsync(group, std::move(done), options); });
}

void PNode::RebuildReplicaAsync(GroupId group, PositionCallback done,
                                const RebuildOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForMember(group);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->Rebuild(std::move(done), options);
}

Result<Position> PNode::SkipCommand(GroupId group, Position position, const SkipOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { SkipCommandAsync(group, position, std::move(done), options); });
}

void PNode::SkipCommandAsync(GroupId group, Position position, PositionCallback done,
                             const SkipOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForMember(group);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->Skip(position, std::move(done), options);
}

Result<Comparison> PNode::CompareReplicas(GroupId group, const CompareOptions& options) {
  return Await<Comparison>(
      [&](ComparisonCallback done) { CompareReplicasAsync(group, std::move(done), options); });
}

void PNode::CompareReplicasAsync(GroupId group, ComparisonCallback done,
                                 const CompareOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForMember(group);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->Compare(std::move(done), options);
}

Result<BackupProgress> PNode::Backup(std::string_view directory, const BackupOptions& options) {
  return Await<BackupProgress>(
      [&](BackupCallback done) { BackupAsync(directory, std::move(done), options); });
}

void PNode::BackupAsync(std::string_view directory, BackupCallback done,
                        const BackupOptions& options) {
  if (impl_->node.resources().halted) return Refuse(impl_->node, done, NodeStopped());
  impl_->node.Backup(std::string(directory), std::move(done), options);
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
  const Result<GroupPin> found = impl_->node.checks().ForMember(group);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->TransferMaster(to, std::move(done), options);
}

Result<Term> PNode::Resign(GroupId group, const MasterOptions& options) {
  return Await<Term>([&](TermCallback done) { ResignAsync(group, std::move(done), options); });
}

void PNode::ResignAsync(GroupId group, TermCallback done, const MasterOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForMember(group);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->TransferMaster(NodeId{}, std::move(done), options);
}

Result<GroupMembers> PNode::ChangeMembers(GroupId group, const MemberChange& change,
                                          const ChangeOptions& options) {
  return Await<GroupMembers>(
      [&](MembersCallback done) { ChangeMembersAsync(group, change, std::move(done), options); });
}

void PNode::ChangeMembersAsync(GroupId group, const MemberChange& change, MembersCallback done,
                               const ChangeOptions& options) {
  const Result<GroupPin> found = impl_->node.checks().ForChange(group, change);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  found.value()->Change({change, options.force, options.if_version}, std::move(done),
                        options.timeout);
}

Result<ChangeProgress> PNode::ChangeAllGroups(const MemberChange& change,
                                              const ChangeAllOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { ChangeAllGroupsAsync(change, std::move(done), options); });
}

void PNode::ChangeAllGroupsAsync(const MemberChange& change, ChangeAllCallback done,
                                 const ChangeAllOptions& options) {
  Result<std::vector<GroupPin>> found = impl_->node.checks().ForChangeOfAll(change);
  if (!found.ok()) return Refuse(impl_->node, done, found.status());
  NodeResources& node = impl_->node.resources();
  ChangeAll(std::move(found).value(), change, std::move(done), options, node.runtime.clock,
            node.notifier);
}

Result<GroupId> PNode::CreateGroup(const GroupMembers& members, const CreateOptions& options) {
  return Await<GroupId>(
      [&](GroupCallback done) { CreateGroupAsync(members, std::move(done), options); });
}

void PNode::CreateGroupAsync(const GroupMembers& members, GroupCallback done,
                             const CreateOptions& options) {
  if (impl_->node.resources().halted) return Refuse(impl_->node, done, NodeStopped());
  impl_->node.registry().Create(members, std::move(done), options.timeout);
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
  // A group that is or was here is unknown only once it has been destroyed.
  const bool was_here = node.groups().PinLiving(group) != nullptr || node.groups().Tombstone(group);
  MembersCallback report = [group, was_here,
                            done = std::move(done)](const Result<GroupMembers>& end) mutable {
    const bool gone = end.ok() || (was_here && end.status().code() == StatusCode::kUnknownGroup);
    if (done) done(gone ? Result<GroupId>(group) : end.status());
  };
  Result<GroupPin> found = node.checks().ForMember(group);
  // A group that is on its way out answers once that is durable.
  if (found.status().code() == StatusCode::kUnknownGroup) found = node.checks().ForAnyNode(group);
  if (!found.ok()) return Refuse(node, report, found.status());
  found.value()->Change({}, std::move(report), options.timeout);
}

// Status.

std::vector<GroupId> PNode::ListGroups(const StatusOptions& /*options*/) const {
  std::vector<GroupId> ids;
  for (const GroupPin& group : impl_->node.groups().PinAllLiving()) {
    if (group->status().members.version != 0 && group->Refusal().ok()) ids.push_back(group->id());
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
  SYNOD_ASSIGN_OR_RETURN(const GroupPin found, impl_->node.checks().ForAnyNode(group));
  return found->Now();
}

Result<GroupStatus> PNode::GetGroupStatus(GroupId group, const StatusOptions& /*options*/) const {
  SYNOD_ASSIGN_OR_RETURN(const GroupPin found, impl_->node.checks().ForAnyNode(group));
  GroupStatus status = found->status();
  const bool has_no_members = status.members.voters.empty();
  if (has_no_members && status.members.version != 0) return Destroyed(group);
  if (has_no_members && group >= kFirstCreatedGroup && status.error.ok())
    return NotOnThisNode(group);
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
  SYNOD_CHECK(impl_->host != nullptr);
  return impl_->host->ReloadTls();
}

}  // namespace synod
