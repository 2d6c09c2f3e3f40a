#include "group/members/software_check.h"

#include <string_view>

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
  if (software.release != 0) return Status::Ok();
  const std::string_view unreadable = log.has_skips          ? "skips"
                                      : log.has_raised_terms ? "terms"
                                      : log.has_results      ? "routed calls or request ids"
                                      : log.has_wake_ups     ? "wake-ups"
                                      : log.has_placement    ? "placement"
                                                             : "";
  if (!unreadable.empty()) {
    return Error(StatusCode::kNotUpgraded, "node ", node,
                 " runs release 1.0, which cannot read this group's ", unreadable);
  }
  return log.replayed || log.stopped ? Status::Ok()
                                     : ChangeMustWait("the master is replaying its log");
}

}  // namespace synod
