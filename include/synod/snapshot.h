// A state machine's state as a set of named parts.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "synod/function.h"
#include "synod/status.h"

namespace synod {

// Lent to a Snapshot while it is being written. One thread at a time.
class SnapshotWriter {
 public:
  virtual ~SnapshotWriter() = default;

  // Adds `bytes` to the end of the part `name`, creating the part if it is new.
  virtual Status Append(std::string_view name, std::string_view bytes) = 0;
};

// Lent to StateMachine::Restore for the length of the call. One thread at a time.
class SnapshotReader {
 public:
  virtual ~SnapshotReader() = default;

  // The whole part, or NotFound.
  virtual Result<std::string> ReadAll(std::string_view name) = 0;
};

// A frozen view of a state machine, as a function that writes it out. The function runs at most
// once, on another thread, beside later calls of Execute, so it must own what it reads.
class Snapshot {
 public:
  explicit Snapshot(Function<Status(SnapshotWriter&)> write) : write_(std::move(write)) {}

  Status WriteTo(SnapshotWriter& out) { return write_(out); }

 private:
  Function<Status(SnapshotWriter&)> write_;
};

}  // namespace synod
