#include "group/catchup/log_replayer.h"

#include <optional>

#include "base/check.h"

namespace synod {

void LogReplayer::Advance(InstanceId chosen, Time now) {
  if (reading_ || applier_.holds_page() || (store_ != nullptr && store_->adopting())) return;
  if (now >= retry_at_) retry_at_ = {};
  const std::optional<InstanceId> missing = applier_.Missing(chosen);
  if (!permit_.Renew(missing && retry_at_ == Time{}) || !missing) return;
  SYNOD_CHECK(*missing <= chosen);
  reading_ = true;
  log_.ReadPage(
      group_, *missing, chosen,
      [this, from = *missing](const Result<std::vector<Value>>& values) { OnPage(from, values); });
}

void LogReplayer::OnPage(InstanceId from, const Result<std::vector<Value>>& values) {
  SYNOD_CHECK(reading_);
  reading_ = false;
  if (store_ != nullptr && from <= store_->trimmed()) {
    // Rare: a checkpoint from a peer has overtaken the page.
    return;
  }
  if (values.ok() && applier_.AddPage(from, values.value())) return;
  if (!values.ok() && values.status().code() != StatusCode::kCorruption) {
    services_.reporter.Warning("group ", group_, ": will read the log again: ", values.status());
  }
  retry_at_ = services_.clock.Now() + (values.ok() ? 1 : 5) * settings_.retry;
}

}  // namespace synod
