// The fixture of the scripted tests of old releases, poison commands and diverged states.
#pragma once

#include <memory>
#include <optional>

#include "sim/member_scenario.h"

namespace synod::sim {

class ReleaseScenario : public MemberScenario {
 protected:
  template <typename T>
  Result<T> Await(const std::shared_ptr<const std::optional<Result<T>>>& answer) {
    cluster().RunUntil([&] { return answer->has_value(); }, std::chrono::minutes(2));
    return answer->value_or(Status(StatusCode::kDeadlineExceeded, "the call has not ended"));
  }

  static void Restart(Host& host) {
    host.Stop();
    host.Start();
  }

  static bool HasStopped(Host& host, GroupId group = kGroup) {
    return host.StatusOf(group).error.code() == StatusCode::kGroupStopped;
  }

  Status Rebuild(Host& host) { return Await(host.Rebuild(kGroup, 50 * lease())).status(); }
};

}  // namespace synod::sim
