// A checkpoint of each of the node's groups, a few at a time.
#pragma once

#include <chrono>
#include <memory>

#include "jobs.h"
#include "synod/pnode.h"

namespace synod::admin {

// Returns at once, and finishes `job` from one of the node's callbacks.
void SweepCheckpoints(PNode& node, std::shared_ptr<Job> job, std::chrono::nanoseconds timeout);

}  // namespace synod::admin
