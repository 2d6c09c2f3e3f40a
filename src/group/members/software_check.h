// Whether a node's software can execute a group's log, so that the node may become a member.
#pragma once

#include <vector>

#include "group/env/software_table.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// What a master knows of the features that its group's log uses.
struct LogFeatures {
  std::vector<Smid> smids{};  // Of its commands. Unless `replayed`, all that the master has.
  LogNeeds needs{};
  bool replayed = true;  // The master has executed all that came before its own term.
};

// Fails with NotUpgraded, or with DeadlineExceeded while the master cannot tell yet.
Status CheckCanExecute(NodeId node, const Software& software, const LogFeatures& log);

// Whether a master that runs `own`, with these `smids` in the group, may have proposed something
// that `software` cannot execute.
bool IsBehind(const Software& software, const Software& own, const std::vector<Smid>& smids);

}  // namespace synod
