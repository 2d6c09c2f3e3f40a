// The master's decisions: who is unhealthy, who is gone, and what has been unused for too long.
#pragma once

#include <chrono>
#include <thread>
#include <vector>

#include "registry/restore_check.h"
#include "registry/shard.h"
#include "synod/pnode.h"
#include "web/event_count.h"

namespace registry {

struct Verdict {
  synod::Smid smid;
  Json request;
};

// Compares the shard with what it saw before. It changes only the sightings. In a new term, or
// after a pause, every timer starts afresh: the heartbeats of that time went elsewhere.
std::vector<Verdict> Review(Shard& shard, synod::Term term, web::Clock::time_point now,
                            std::chrono::milliseconds grace);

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
