// The transports for what zoo.cfg can say and Options::members cannot.
#pragma once

#include <vector>

#include "coordinator/config.h"
#include "synod/options.h"

namespace coordinator {

// Null if the built-in transport will do.
synod::TransportFactory TransportFor(const std::vector<ServerLine>& servers);

}  // namespace coordinator
