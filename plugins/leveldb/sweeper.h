#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "database.h"

namespace synod::ldb {

// Deletes the rows of groups that have been destroyed. The node names all such groups again after
// each start, so the Sweeper stores nothing. Thread-safe.
class Sweeper {
 public:
  explicit Sweeper(std::shared_ptr<Database> database) : database_(std::move(database)) {}

  // The group has no state machine any more, and will never have one. Never blocks.
  void Add(GroupId group);

  // Deletes the rows of the groups added so far. A group for which that fails stays added.
  void Sweep();

 private:
  Status Delete(GroupId group);

  const std::shared_ptr<Database> database_;
  std::mutex mutex_;
  std::vector<GroupId> groups_;
};

}  // namespace synod::ldb
