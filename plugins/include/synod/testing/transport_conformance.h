// Checks a transport against the contract in synod/transport.h. It needs no test framework.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "synod/export.h"
#include "synod/transport.h"

namespace synod::testing {

struct TransportConformanceOptions {
  // For the nodes 1, 2 and 3: three free addresses, in the transport's own form.
  std::vector<std::string> addresses{};

  // The checks to run. Empty means all.
  std::vector<std::string> only{};

  // For each check. One that has not returned after twice as long is left behind on its thread,
  // with a copy of the factory, and no further check runs.
  std::chrono::milliseconds timeout{60'000};

  // How long a check watches for something that must not happen.
  std::chrono::milliseconds watch{100};

  // Gets what the transports log. Null drops it.
  std::shared_ptr<Logger> logger{};
};

SYNOD_EXPORT std::vector<std::string> ListTransportChecks();

// Runs up to three transports at a time in this process, and needs about 300 MB. A failure's
// message has a line "<check>: <what went wrong>" for each check that failed.
SYNOD_EXPORT Status CheckTransport(const TransportFactory& factory,
                                   const TransportConformanceOptions& options);

}  // namespace synod::testing
