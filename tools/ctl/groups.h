// Lists of a node's groups.
#pragma once

#include <cstdint>
#include <string>

#include "ctl/admin_client.h"

namespace synod::ctl {

// The answer to "groups?`query`", from as many pages as `limit` groups take. Zero means all.
Json FetchGroups(AdminClient& admin, const std::string& query, std::uint64_t limit);

// A row for each, with its worst problem.
void ShowGroups(const Json& groups, Console& console);

}  // namespace synod::ctl
