#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "shard.h"
#include "synod/plugins/leveldb.h"
#include "timers.h"

namespace synod::ldb {

// What stands behind one LevelDbStateMachine. It lends a group's rows to the user's code, and makes
// each command atomic. One thread at a time.
class Replica final : private Keys {
 public:
  // Gives `machine` a replica, which the machine then owns.
  static void Bind(LevelDbStateMachine& machine, std::shared_ptr<Database> database, GroupId group);

  Replica(LevelDbStateMachine& machine, std::shared_ptr<Database> database, GroupId group)
      : machine_(machine), shard_(std::move(database), group), timers_(shard_) {}

  Shard& shard() { return shard_; }

  // After the rows have been opened or replaced.
  void Forget();

  // Runs `change`. Unless that fails, its changes and `position` are kept together.
  Status Execute(Position position, const std::function<Status(Keys&)>& change);

  Status Inspect(const std::function<void(const Keys&)>& read);

  std::optional<Timers::Time> NextWakeUp();
  Status RunTimers(const Command& command);  // Within Execute.

 private:
  Status Lend(const std::function<Status()>& use);
  void Check(const Status& status) const;
  void Undo();

  std::optional<std::string> Get(std::string_view key) const override;
  void Scan(std::string_view prefix, std::string_view from, const Visitor& visit) const override;
  void Put(std::string_view key, std::string value) override;
  void Delete(std::string_view key) override;
  void SetTimer(std::string_view name, Timers::Time time) override;
  void CancelTimer(std::string_view name) override;
  void RollBack() override;

  LevelDbStateMachine& machine_;
  Shard shard_;
  Timers timers_;
  bool loaded_ = false;  // What the machine keeps in memory follows from the rows.
  bool lent_ = false;

  // Of the disk, in the present loan. It counts even if the user's code has caught the exception.
  mutable Status failure_;
};

}  // namespace synod::ldb
