// The master's decisions: who is unhealthy, who is gone, and how long the unused is kept.
#pragma once

#include <chrono>
#include <thread>
#include <vector>

#include "registry/restore_check.h"
#include "registry/shard.h"
#include "synod/pnode.h"
#include "web/event_count.h"

namespace registry {

using Verdict = Json;  // A command for kInstances.

// Compares the shard with what it saw before. It changes only the sightings. In a new term, or
// after a pause, every timer starts afresh: the heartbeats of that time went elsewhere.
std::vector<Verdict> Review(Shard& shard, synod::Term term, web::Clock::time_point now);

// Whether to propose `grace`. The first time is put off until something is unused, since the group
// cannot go back to release 1.0 after it.
bool NeedsGrace(const Shard& shard, std::chrono::milliseconds grace);

// A thread that reviews the groups that `node` leads and proposes the verdicts, until it is
// destroyed.
class HealthChecker {
 public:
  HealthChecker(synod::PNode& node, RestoreCheck& restore_check, std::chrono::milliseconds grace);
  HealthChecker(const HealthChecker&) = delete;
  HealthChecker& operator=(const HealthChecker&) = delete;
  ~HealthChecker();

 private:
  void Check(synod::GroupId group);

  synod::PNode& node_;
  RestoreCheck& restore_check_;
  const std::chrono::milliseconds grace_;
  web::EventCount stop_;
  std::thread thread_;
};

}  // namespace registry
