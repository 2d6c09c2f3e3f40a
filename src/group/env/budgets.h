#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "base/budget.h"
#include "base/meter.h"
#include "synod/status.h"

namespace synod {

// How Options::memory_budget_bytes is shared out among the queues of all groups. Thread-safe.
struct Budgets {
  explicit Budgets(std::size_t total_bytes)
      : calls(total_bytes / 4),
        forwarded(total_bytes / 16),
        deferred(total_bytes / 16),
        unchosen(total_bytes / 8),
        chosen(total_bytes / 8),
        pages(total_bytes / 16),
        answers(total_bytes / 32) {}

  // Each budget, with the metric of how much of it is used.
  std::array<std::pair<Series, const Budget*>, 7> All() const {
    return {{{Series::kCallsQueue, &calls},
             {Series::kForwardedQueue, &forwarded},
             {Series::kDeferredQueue, &deferred},
             {Series::kUnchosenQueue, &unchosen},
             {Series::kChosenQueue, &chosen},
             {Series::kPagesQueue, &pages},
             {Series::kAnswersQueue, &answers}}};
  }

  Budget calls;      // Proposals and reads made on this node.
  Budget forwarded;  // Runs from other nodes that wait for a batch.
  Budget deferred;   // Accepts that came too early.
  Budget unchosen;   // What this node has proposed as master.
  Budget chosen;     // Values that wait for their state machines.
  Budget pages;      // Pages and blocks that are being read for peers.
  Budget answers;    // Pages of the log that wait for their callbacks.
};

// Why a call is refused when Budgets::calls has no room for it.
inline Status CallsOverBudget() {
  return {StatusCode::kOverBudget, "pending calls fill the node's memory budget"};
}

}  // namespace synod
