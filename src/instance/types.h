// The protocol's vocabulary.
#pragma once

#include <compare>
#include <cstdint>

#include "base/bytes.h"
#include "synod/types.h"

namespace synod {

// A slot in a group's log. The first is 1, so that 0 means "none".
using InstanceId = std::uint64_t;

// Drawn when a data directory is made, so that a wiped node differs from its former self. Not zero.
using DirectoryId = Id<struct DirectoryIdTag>;

// Tells one start of a node from every other, even one after a wipe that has the same count.
using StartId = Id<struct StartIdTag>;
inline StartId StartIdOf(DirectoryId directory, std::uint64_t start_count) {
  return StartId{HashNumber(start_count, directory.value())};
}

// A period of one node's lease grants to another, within which it promises no rival. Epochs only
// rise; 0 means "none".
using Epoch = Id<struct EpochTag>;

// Never used twice: in one version a member has one directory, a start count is synced before its
// node sends anything, and within one start a node's rounds only rise. The default ballot is below
// every real one.
struct Ballot {
  std::uint64_t membership_version = 0;
  std::uint64_t round = 0;
  NodeId member{};
  std::uint64_t start_count = 0;

  // Whether both come from the same run of the same node.
  bool SameOwner(const Ballot& other) const {
    return member == other.member && start_count == other.start_count;
  }

  friend auto operator<=>(const Ballot&, const Ballot&) = default;
};

// "Everything through `instance` is chosen", with a checksum over all those values.
struct Mark {
  InstanceId instance = 0;
  std::uint64_t checksum = 0;

  Mark Next(const Value& value) const {
    return {instance + 1, HashNumber(value.digest(), checksum)};
  }

  friend bool operator==(const Mark&, const Mark&) = default;
};

// Whom a master that resigns wants to stand next, if anyone.
struct Successor {
  NodeId node{};
  bool placed = false;  // A caller asked for it.
};

// How far a replica's state machines have come.
struct Execution {
  Position position{};  // Of the command that fails, or else of the last one executed.
  bool failing = false;
  bool stuck = false;  // It has stopped, is far behind, or waits for a repair.
};

// A value that an acceptor has accepted. One that was fetched as chosen has the default ballot;
// it lies below the stored mark, where ballots no longer matter.
struct Vote {
  InstanceId instance = 0;
  Ballot ballot;
  Value value;
  // The disk has lost the value. The vote was cast under `ballot`, or under an earlier one.
  bool lost = false;
};

}  // namespace synod
