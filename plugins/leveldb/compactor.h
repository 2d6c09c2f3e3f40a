#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "database.h"
#include "sweeper.h"

namespace synod::ldb {

// Gives back the space of removed rows, by compacting the whole database piece by piece. LevelDB
// alone does that only as further writes push the tombstones down. One thread at a time.
class Compactor {
 public:
  explicit Compactor(std::shared_ptr<Database> database, std::uint64_t piece_bytes = kPieceBytes)
      : database_(std::move(database)), piece_bytes_(piece_bytes) {}

  // Takes steps, with pauses, and runs `sweeper` before each. Close the database to have it stop at
  // once.
  void Run(const std::stop_token& stop, Sweeper& sweeper);

  // Compacts one piece, if there is enough garbage. True if more pieces follow. It skips a piece
  // for which the disk has no room, and that pass ends with NoSpace.
  Result<bool> Step();

 private:
  Result<bool> HasRoomFor(const std::string& first, const std::string& last);

  const std::shared_ptr<Database> database_;
  const std::uint64_t piece_bytes_;
  std::optional<std::string> next_;  // Where the pass that is under way goes on.
  std::uint64_t garbage_bytes_ = 0;  // What there was when that pass began.
  bool skipped_ = false;             // That pass has left a piece out.
  bool tables_linger_ = false;
};

}  // namespace synod::ldb
