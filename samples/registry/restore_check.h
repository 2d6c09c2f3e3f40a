// Keeps revisions rising through `synodctl restore` and `recover`.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <set>

#include "registry/shard_reader.h"
#include "synod/pnode.h"

namespace registry {

// A restored group would give out its revisions a second time, and a subscriber that holds one of
// them would miss a change. Thread-safe.
class RestoreCheck {
 public:
  RestoreCheck(synod::PNode& node, ShardReader& reader) : node_(node), reader_(reader) {}

  // Call it before using a group. The first call that succeeds has made the group's revisions leap
  // if they had to, and later ones return at once. Throws a Refusal if it cannot tell.
  void Ensure(synod::GroupId group, std::chrono::milliseconds timeout);

 private:
  // False if this node is none.
  bool CheckAsMember(synod::GroupId group, std::chrono::milliseconds timeout);
  void CheckFromOutside(synod::GroupId group, std::chrono::milliseconds timeout);
  void LeapIfBehind(synod::GroupId group, Revision revision, std::uint64_t instance,
                    std::chrono::milliseconds timeout);

  synod::PNode& node_;
  ShardReader& reader_;
  std::mutex mutex_;
  std::set<synod::GroupId> checked_;
};

}  // namespace registry
