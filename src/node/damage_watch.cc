#include "node/damage_watch.h"

#include <chrono>

#include "node/recovery.h"
#include "storage/damage.h"

namespace synod {

void DamageWatch::Report(const Status& why) {
  std::call_once(reported_, [&] {
    // Rare: a running node finds damage.
    why_ = why.message();
    found_ = true;
  });
}

void DamageWatch::Update(bool others_suffice, Time now) {
  if (storing_ || stored_ == others_suffice || now < retry_at_) return;
  storing_ = true;
  runtime_.transfers.Post([this, others_suffice] {
    Store(others_suffice);
    storing_ = false;
  });
}

void DamageWatch::Store(bool mark) {
  restart_heals_ = false;
  const Status status = mark ? MarkDamaged(runtime_.files, options_.data_dir, why_)
                             : UnmarkDamaged(runtime_.files, options_.data_dir);
  if (!status.ok()) {
    stored_.reset();
    retry_at_ = runtime_.clock.Now() + std::chrono::seconds(1);
    return reporter_.Error("the damage could not be recorded for the next start: ", status);
  }
  stored_ = mark;
  if (!mark) {
    return reporter_.Error(
        "synced data is damaged. It is kept, since the other nodes cannot do "
        "without this one now: ",
        why_);
  }
  if (const std::optional<std::string> obstacle = WhyNotSetAside(options_, runtime_.files)) {
    return reporter_.Error("synced data is damaged, and this node's next start will fail: ", why_,
                           ". ", *obstacle);
  }
  restart_heals_ = true;
  reporter_.Error(
      "synced data is damaged. Restart this node to set it aside and get it again "
      "from the others: ",
      why_);
}

}  // namespace synod
