// Options that have no effect because the directory knows its cluster already.
#pragma once

#include <vector>

#include "base/reporter.h"
#include "group/group_api.h"
#include "node/datadir/identity.h"

namespace synod {

bool FoundedAlone(const Identity& identity);

// Names the nodes in `options.members` that share none of `groups` with this one. `joins_in_vain`:
// Options::join is set on a directory that has founded a cluster alone.
void WarnOfConfiguration(const Options& options, bool joins_in_vain,
                         const std::vector<GroupPin>& groups, const Reporter& reporter);

}  // namespace synod
