// The admin server's report on the cluster, as text. `status` and `cluster` both show these parts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ctl/console.h"

namespace synod::ctl {

// "40 s", "4 min"
std::string ShowSpan(std::uint64_t milliseconds);

// Each with its advice and its command, or a line that says that there is none.
void ShowCauses(const Json& cluster, Console& console);

// Rows of a name and a value, on its groups and its placement.
std::vector<Row> ClusterRows(const Json& cluster);

// A row for each node. `status` is that of the node that was asked. If `cluster` is null, that
// node's view is all that is shown.
void ShowNodeTable(const Json& status, const Json& cluster, Console& console);

// The element of `list` whose "node" is `node`, or null.
const Json& FindNode(const Json& list, const Json& node);

}  // namespace synod::ctl
