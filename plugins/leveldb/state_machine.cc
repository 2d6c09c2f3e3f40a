#include <stdexcept>
#include <utility>

#include "replica.h"
#include "synod/plugins/leveldb.h"

namespace synod {

LevelDbStateMachine::LevelDbStateMachine() = default;
LevelDbStateMachine::~LevelDbStateMachine() = default;

ldb::Replica& LevelDbStateMachine::replica() const {
  if (!replica_) throw std::logic_error("it was not registered with RegisterLevelDbStateMachine");
  return *replica_;
}

Result<std::string> LevelDbStateMachine::Execute(const Command& command) {
  std::string answer;
  const Status executed = replica().Execute(command.position, [&](Keys& keys) {
    Result<std::string> applied = Apply(command, keys);
    if (applied.ok()) answer = std::move(applied.value());
    return applied.status();
  });
  if (!executed.ok()) return executed;
  return answer;
}

std::optional<std::chrono::system_clock::time_point> LevelDbStateMachine::NextWakeUp() const {
  return replica().NextWakeUp();
}

Status LevelDbStateMachine::WakeUp(const Command& command) {
  return replica().Execute(command.position, [&](Keys&) { return replica().RunTimers(command); });
}

Result<std::string> LevelDbStateMachine::Query(std::string_view query) const {
  auto answer = ReadKeys([&](const Keys& keys) { return Answer(query, keys); });
  if (!answer.ok()) return answer.status();
  return std::move(answer).value();
}

Status LevelDbStateMachine::Inspect(const std::function<void(const Keys&)>& read) const {
  return replica().Inspect(read);
}

Result<Position> LevelDbStateMachine::StoredPosition() {
  replica().Forget();
  return replica().shard().LoadPosition();
}

Status LevelDbStateMachine::Restore(SnapshotReader& in) {
  replica().Forget();
  return replica().shard().Restore(in);
}

Status LevelDbStateMachine::EndBatch() { return replica().shard().Flush(); }
Status LevelDbStateMachine::MakeDurable() { return replica().shard().Sync(); }
Result<Snapshot> LevelDbStateMachine::TakeSnapshot() { return replica().shard().TakeSnapshot(); }
Result<Digest> LevelDbStateMachine::TakeDigest() { return replica().shard().TakeDigest(); }
Result<std::uint64_t> LevelDbStateMachine::StoredCluster() {
  return replica().shard().LoadCluster();
}

Status LevelDbStateMachine::StoreCluster(std::uint64_t cluster_id) {
  return replica().shard().StoreCluster(cluster_id);
}

std::string LevelDbStateMachine::Location() const { return replica().shard().path(); }
Status LevelDbStateMachine::DeleteFiles() { return replica().shard().Delete(); }

}  // namespace synod
