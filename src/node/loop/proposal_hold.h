#pragma once

#include <atomic>

#include "storage/log.h"

namespace synod {

// Why rounds take no new values for now. The loop writes it. A thread that proposes reads it, so as
// not to start a round that could do nothing.
struct ProposalHold {
  bool Lifted(Ticket synced) const { return synced >= until_synced; }

  std::atomic<Ticket> until_synced = 0;  // The append that holds the last new values.
};

}  // namespace synod
