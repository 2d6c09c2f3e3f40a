// A summary of a state machine's state, by which replicas find out that they differ.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "synod/export.h"
#include "synod/function.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// Lent to a Digest while it is being written. One thread at a time. A test may implement it.
class SYNOD_EXPORT DigestWriter {
 public:
  virtual ~DigestWriter() = default;

  // Hashes one item of the state. The order of the items does not matter, so where order is part of
  // the state, put it in the keys. It fails once the node is stopping: return that failure.
  virtual Status Add(std::string_view key, std::string_view value) = 0;
};

// A frozen view of a state machine, as a function that lists its items. Like a Snapshot's, the
// function runs at most once, on another thread, beside later calls of Execute.
class Digest {
 public:
  // Only digests of one `version` are compared. Raise it whenever a release of your program would
  // list the same state differently.
  Digest(std::uint64_t version, Function<Status(DigestWriter&)> write)
      : version_(version), write_(std::move(write)) {}

  std::uint64_t version() const { return version_; }
  Status WriteTo(DigestWriter& out) { return write_(out); }

 private:
  std::uint64_t version_;
  Function<Status(DigestWriter&)> write_;
};

// How the members of a group stood at one position. Each is in exactly one of the sorted lists.
struct Comparison {
  Position position{};

  // Each of their digests is that of a majority of the voters.
  std::vector<NodeId> matching{};

  // A majority of the voters contradicts them, or their state was known to be wrong already. They
  // have stopped serving the group, and wait for PNode::RebuildReplica.
  std::vector<NodeId> diverged{};

  // They differ from each other, and no majority says who is right. They go on serving.
  std::vector<NodeId> disputed{};

  // They gave no digest, or too few voters gave one of the same version.
  std::vector<NodeId> unchecked{};

  friend bool operator==(const Comparison&, const Comparison&) = default;
};

}  // namespace synod
