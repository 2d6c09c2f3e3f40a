#pragma once

#include <vector>

#include "group/apply/applier.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/env/concurrency_limiter.h"
#include "group/env/group_log.h"
#include "group/env/services.h"

namespace synod {

// Reads chosen values back from the log, a page at a time, when the Applier does not have them in
// memory: after a start, or after it has fallen behind. Loop only.
class LogReplayer {
 public:
  LogReplayer(GroupId group, const ProtocolSettings& settings, const Services& services,
              GroupLog& log, ConcurrencyLimiter& limiter, Applier& applier)
      : group_(group),
        settings_(settings),
        services_(services),
        log_(log),
        applier_(applier),
        permit_(limiter, group) {}

  // Before `store` changes. A group without one has no checkpoint, and has trimmed nothing.
  void Watch(const CheckpointStore& store) { store_ = &store; }

  // The log has every value through `chosen`.
  void Advance(InstanceId chosen, Time now);

  // Whether it waits to try a page again.
  bool NeedsTicks() const { return retry_at_ != Time{}; }

  // A damaged value has been repaired, so there is no more reason to wait.
  void RetryNow() { retry_at_ = {}; }

  void Stop() { permit_.Renew(false); }

 private:
  void OnPage(InstanceId from, const Result<std::vector<Value>>& values);

  const GroupId group_;
  const ProtocolSettings& settings_;
  const Services& services_;
  GroupLog& log_;
  Applier& applier_;
  const CheckpointStore* store_ = nullptr;

  ConcurrencyLimiter::Permit permit_;  // Held until the page is executed, to bound memory.
  bool reading_ = false;
  Time retry_at_{};  // Zero unless the last page could not be read or taken.
};

}  // namespace synod
