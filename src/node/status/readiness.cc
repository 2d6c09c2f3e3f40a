#include "node/status/readiness.h"

#include <cstddef>
#include <string>
#include <string_view>

#include "base/text.h"
#include "group/group_api.h"

namespace synod {

Status ReadinessOf(const std::vector<GroupPin>& groups, bool needs_groups, Time lease_ago) {
  struct Tally {
    std::size_t count = 0;
    std::string first{};
  };
  std::size_t held = 0;
  Tally unready;
  Tally failing;
  for (const GroupPin& group : groups) {
    if (!group->listed()) continue;
    ++held;
    const std::string_view why = group->WhyNotReady(lease_ago);
    if (why.empty()) continue;
    Tally& tally = group->failing() ? failing : unready;
    if (tally.count++ == 0) tally.first = Text("group ", group->id(), " ", why);
  }
  if (held == 0 && needs_groups)
    return {StatusCode::kNotReady, "this node is a member of no group"};
  // A bad command fails on every node, and must not take the other groups out of service with it.
  const Tally& cause = failing.count == held ? failing : unready;
  if (cause.count == 0) return Status::Ok();
  return Error(StatusCode::kNotReady, cause.count, " of ", held,
               " groups cannot serve here: ", cause.first);
}

}  // namespace synod
