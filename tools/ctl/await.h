// Waiting for a node to report something.
#pragma once

#include <functional>
#include <string>

#include "ctl/admin_client.h"

namespace synod::ctl {

// What an answer still lacks. Empty if nothing.
using Obstacle = std::function<std::string(const Json&)>;

// Returns the answer to `path` once `obstacle` says nothing of it, or when the time is up. A node
// that cannot be reached may be starting, and one that is slow may recover.
Json AwaitAnswer(AdminClient& admin, const std::string& path, Console& console,
                 const Obstacle& obstacle);

}  // namespace synod::ctl
