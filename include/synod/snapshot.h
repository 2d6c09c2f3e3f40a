// A state machine's state as a set of named parts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "synod/export.h"
#include "synod/function.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// A test may implement the writer and the reader itself.

// Lent to a Snapshot while it is being written. One thread at a time. It streams to disk, so a
// snapshot may be larger than memory. A name is any 1 to 255 bytes, and a group's checkpoint holds
// at most 65,536 parts, or changes from one part to another. After a failure, return it.
class SYNOD_EXPORT SnapshotWriter {
 public:
  virtual ~SnapshotWriter() = default;

  // Adds `bytes` to the end of the part `name`, creating the part if it is new.
  virtual Status Append(std::string_view name, std::string_view bytes) = 0;

  // Makes the file at `path` the new part `name`, by a hard link if it is on the node's file system
  // and else by a copy. Afterwards the file may be removed, but never changed.
  virtual Status AddFile(std::string_view name, const std::string& path) = 0;
};

// Lent to StateMachine::Restore for the length of the call. One thread at a time. Every byte is
// checked before it is handed out. A part that does not exist is NotFound.
class SYNOD_EXPORT SnapshotReader {
 public:
  virtual ~SnapshotReader() = default;

  // The position of the last command that the snapshot reflects.
  virtual Position position() const = 0;

  // The names of the parts, sorted.
  virtual std::vector<std::string> Names() const = 0;

  virtual Result<std::string> ReadAll(std::string_view name) = 0;

  // Shorter than `size` only at the end of the part.
  virtual Result<std::string> Read(std::string_view name, std::uint64_t offset,
                                   std::size_t size) = 0;

  // Copies the part to a file, replacing it, and syncs that file but not its directory.
  virtual Status SaveAs(std::string_view name, const std::string& path) = 0;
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
