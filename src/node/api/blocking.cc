// PNode's blocking calls. Each waits for its asynchronous form.
#include "node/api/blocking.h"

#include <semaphore.h>

#include <optional>
#include <utility>

#include "base/check.h"
#include "base/thread_pool.h"
#include "group/env/notifier.h"
#include "synod/pnode.h"

namespace synod {
namespace {

// Passes `start` a callback, and waits for it.
template <typename T>
Result<T> Await(auto start) {
  if (OnLibraryThread()) return WouldDeadlock();
  std::optional<Result<T>> result;
  sem_t ready;  // Unlike a condition variable it needs no lock, which the woken thread would meet.
  sem_init(&ready, 0, 0);
  start([&](Result<T> answer) {
    result.emplace(std::move(answer));
    sem_post(&ready);
  });
  while (sem_wait(&ready) != 0) continue;  // Interrupted by a signal.
  sem_destroy(&ready);
  SYNOD_CHECK(result.has_value());
  return *std::move(result);
}

}  // namespace

bool OnLibraryThread() {
  return ThreadPool::CurrentOwner() != nullptr || Notifier::InsideRefusal();
}

Status WouldDeadlock() {
  return {StatusCode::kWouldDeadlock,
          "a callback, listener or state machine made a blocking call; use the async form"};
}

Result<Receipt> PNode::Propose(GroupId group, Smid smid, std::string_view value,
                               const ProposeOptions& options) {
  return Await<Receipt>(
      [&](ProposeCallback done) { ProposeAsync(group, smid, value, std::move(done), options); });
}

Result<std::string> PNode::Read(GroupId group, Smid smid, std::string_view query,
                                const ReadOptions& options) {
  return Await<std::string>(
      [&](ReadCallback done) { ReadAsync(group, smid, query, std::move(done), options); });
}

Result<std::string> PNode::Visit(GroupId group, Smid smid, Visitor visitor,
                                 const ReadOptions& options) {
  return Await<std::string>([&](ReadCallback done) {
    VisitAsync(group, smid, std::move(visitor), std::move(done), options);
  });
}

Result<LogPage> PNode::ReadLog(GroupId group, Position from, const ReadLogOptions& options) {
  return Await<LogPage>(
      [&](ReadLogCallback done) { ReadLogAsync(group, from, std::move(done), options); });
}

Result<Position> PNode::WaitFor(GroupId group, Position position, const WaitOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { WaitForAsync(group, position, std::move(done), options); });
}

Result<Position> PNode::Checkpoint(GroupId group, const CheckpointOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { CheckpointAsync(group, std::move(done), options); });
}

Result<Position> PNode::RebuildReplica(GroupId group, const RebuildOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { RebuildReplicaAsync(group, std::move(done), options); });
}

Result<Position> PNode::SkipCommand(GroupId group, Position position, const SkipOptions& options) {
  return Await<Position>(
      [&](PositionCallback done) { SkipCommandAsync(group, position, std::move(done), options); });
}

Result<Comparison> PNode::CompareReplicas(GroupId group, const CompareOptions& options) {
  return Await<Comparison>(
      [&](ComparisonCallback done) { CompareReplicasAsync(group, std::move(done), options); });
}

Result<BackupProgress> PNode::Backup(std::string_view directory, const BackupOptions& options) {
  return Await<BackupProgress>(
      [&](BackupCallback done) { BackupAsync(directory, std::move(done), options); });
}

Result<Term> PNode::TransferMaster(GroupId group, NodeId to, const MasterOptions& options) {
  return Await<Term>(
      [&](TermCallback done) { TransferMasterAsync(group, to, std::move(done), options); });
}

Result<Term> PNode::Resign(GroupId group, const MasterOptions& options) {
  return Await<Term>([&](TermCallback done) { ResignAsync(group, std::move(done), options); });
}

Result<GroupMembers> PNode::ChangeMembers(GroupId group, const MemberChange& change,
                                          const ChangeOptions& options) {
  return Await<GroupMembers>(
      [&](MembersCallback done) { ChangeMembersAsync(group, change, std::move(done), options); });
}

Result<ChangeProgress> PNode::ChangeAllGroups(const MemberChange& change,
                                              const ChangeAllOptions& options) {
  return Await<ChangeProgress>(
      [&](ChangeAllCallback done) { ChangeAllGroupsAsync(change, std::move(done), options); });
}

Result<GroupId> PNode::CreateGroup(const GroupMembers& members, const CreateOptions& options) {
  return Await<GroupId>(
      [&](GroupCallback done) { CreateGroupAsync(members, std::move(done), options); });
}

Result<GroupId> PNode::DestroyGroup(GroupId group, const DestroyOptions& options) {
  return Await<GroupId>(
      [&](GroupCallback done) { DestroyGroupAsync(group, std::move(done), options); });
}

}  // namespace synod
