#include "node/damage_watch.h"

#include <chrono>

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
  marked_ = false;
  const Status status = mark ? MarkDamaged(runtime_.files, directory_, why_)
                             : UnmarkDamaged(runtime_.files, directory_);
  if (!status.ok()) {
    stored_.reset();
    retry_at_ = runtime_.clock.Now() + std::chrono::seconds(1);
    return reporter_.Error("the damage could not be recorded for the next start: ", status);
  }
  stored_ = marked_ = mark;
  reporter_.Error("synced data is damaged. ",
                  mark ? "Restart this node to set it aside and get it again from the others: "
                       : "It is kept, since the other nodes cannot do without this one now: ",
                  why_);
}

}  // namespace synod
