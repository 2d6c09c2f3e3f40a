// The master's decisions: who is unhealthy, who is gone, and what has been unused for too long.
#pragma once

#include <chrono>
#include <vector>

#include "registry/restore_check.h"
#include "registry/shard.h"
#include "synod/pnode.h"

namespace registry {

struct Verdict {
  synod::Smid smid;
  Json request;
};

// Compares the shard with what it saw before. It changes only the sightings. In a new term, or
// after a pause, every timer starts afresh: the heartbeats of that time went elsewhere.
std::vector<Verdict> Review(Shard& shard, synod::Term term, web::Clock::time_point now,
                            std::chrono::milliseconds grace);

// Reviews the groups that `node` leads until `stop` is closed.
void KeepWatch(synod::PNode& node, RestoreCheck& restore_check, web::Doorbell& stop,
               std::chrono::milliseconds grace);

}  // namespace registry
