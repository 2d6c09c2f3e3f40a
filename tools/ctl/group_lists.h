// Fetches groups: those of the node that is asked, or the cluster's.
#pragma once

#include <cstdint>
#include <string>

#include "ctl/admin_client.h"

namespace synod::ctl {

// The answer to `request`, which has a query, from as many pages as `limit` groups take. Zero means
// all.
Json FetchGroups(AdminClient& admin, const std::string& request, std::uint64_t limit);

// Every group of the cluster, by id. A node of release 1.0 gives only its own, with a warning.
Json FetchAllGroups(AdminClient& admin, Console& console);

// Whether that answer has every group with its members. If not, it says so on the console.
bool CheckWhole(const Json& answer, Console& console);

// The node's replica of a group. If it has none, "location" says where the group is, and of a
// created group there may be nothing else.
Json FetchGroup(AdminClient& admin, std::uint64_t id);

}  // namespace synod::ctl
