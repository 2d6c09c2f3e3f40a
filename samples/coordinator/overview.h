// What the four-letter words say about a server's settings and its cluster.
#pragma once

#include <vector>

#include "coordinator/config.h"
#include "coordinator/words.h"
#include "synod/members.h"
#include "synod/node_status.h"

namespace coordinator {

// The members and their roles are the cluster's, which may differ from what zoo.cfg lists.
Overview MakeOverview(const Config& config, const synod::GroupMembers& members,
                      const std::vector<synod::PeerStatus>& peers);

}  // namespace coordinator
