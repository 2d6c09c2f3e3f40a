// Keeps revisions rising through `synodctl restore` and `recover`.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <set>

#include "synod/pnode.h"

namespace registry {

// Options::application_version. Release 1.0 counts as 0, and cannot execute a leap.
constexpr std::uint64_t kApplicationVersion = 1;

// A restored group would give out its revisions a second time, and a subscriber that holds one of
// them would miss a change. Thread-safe.
class RestoreCheck {
 public:
  // Call it before using a group. The first call that succeeds has made the group's revisions leap
  // if they had to, and later ones return at once. Throws a Refusal if it cannot tell.
  void Ensure(synod::PNode& node, synod::GroupId group, std::chrono::milliseconds timeout);

 private:
  std::mutex mutex_;
  std::set<synod::GroupId> checked_;
};

}  // namespace registry
