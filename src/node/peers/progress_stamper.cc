#include "node/peers/progress_stamper.h"

namespace synod {

std::optional<ProgressStamper::Stamp> ProgressStamper::TakeStamp(Time now) {
  if (!asked_ || !unstamped_ || ticket_ != 0 || now < stamp_at_) return std::nullopt;
  unstamped_ = false;
  stamp_at_ = now + interval_;
  ++lineage_.progress;
  return Stamp{ProgressRecord(lineage_), /*urgent=*/!synced_};
}

void ProgressStamper::OnSynced(Ticket synced) {
  if (ticket_ == 0 || synced < ticket_) return;
  ticket_ = 0;
  synced_ = lineage_.progress;
}

}  // namespace synod
