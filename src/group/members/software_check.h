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
  bool has_skips = false;
  bool has_raised_terms = false;
  bool has_results = false;  // Routed runs or request ids.
  bool has_wake_ups = false;
  bool has_placement = false;
  bool replayed = true;  // The master has executed all that came before its own term.
  bool stopped = false;  // The master cannot execute, so it will learn no more.
};

// Fails with NotUpgraded, or with DeadlineExceeded while the master cannot tell yet.
Status CheckCanExecute(NodeId node, const Software& software, const LogFeatures& log);

}  // namespace synod
