#include "group/members/software_check.h"

#include <algorithm>

#include "base/text.h"
#include "group/members/change_plan.h"

namespace synod {

Status CheckCanExecute(NodeId node, const Software& software, const LogFeatures& log) {
  for (const Smid smid : log.smids) {
    if (!software.Lacks(smid)) continue;
    if (!log.replayed) {
      return ChangeMustWait("node ", node, " lacks SMID ", smid, ", which may be in use");
    }
    return Error(StatusCode::kNotUpgraded, "node ", node, " lacks SMID ", smid,
                 ", which is in use");
  }
  if (software.application_version < log.needs.min_application_version) {
    return Error(StatusCode::kNotUpgraded, "node ", node, " has application version ",
                 software.application_version, ", and version ", log.needs.min_application_version,
                 " is in use");
  }
  if (software.release == 0 && log.needs.past_1_0) {
    return Error(StatusCode::kNotUpgraded, "node ", node,
                 " runs release 1.0, which cannot read this group's log or members");
  }
  return Status::Ok();
}

bool IsBehind(const Software& software, const Software& own, const std::vector<Smid>& smids) {
  return software.release < own.release || software.application_version < own.application_version ||
         std::ranges::any_of(smids, [&](Smid smid) { return software.Lacks(smid); });
}

}  // namespace synod
