#include "group/members/software_check.h"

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
  if (log.has_skips || log.has_raised_terms) {
    return Error(StatusCode::kNotUpgraded, "node ", node, " runs release 1.0, which cannot read ",
                 log.has_skips ? "this group's skips" : "this group's terms");
  }
  return log.replayed || log.stopped ? Status::Ok()
                                     : ChangeMustWait("the master is replaying its log");
}

}  // namespace synod
