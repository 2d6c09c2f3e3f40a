#pragma once

#include <memory>
#include <stop_token>
#include <thread>

#include "database.h"

namespace synod::ldb {

// A thread that gives back the space of removed keys. LevelDB alone does that only as further
// writes push the tombstones down. Close the database first, so that this need not wait for a
// compaction.
class Compactor {
 public:
  explicit Compactor(std::shared_ptr<Database> database);

 private:
  void Run(const std::stop_token& stop);

  const std::shared_ptr<Database> database_;
  std::jthread thread_;
};

}  // namespace synod::ldb
