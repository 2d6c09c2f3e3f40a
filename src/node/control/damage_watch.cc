#include "node/control/damage_watch.h"

#include <chrono>
#include <optional>

#include "node/datadir/recovery.h"
#include "storage/damage.h"

namespace synod {

void DamageWatch::Report(const Status& why) {
  if (!reported_.exchange(true)) runtime_.transfers.Post([this, why] { Store(why.message()); });
}

void DamageWatch::Store(const std::string& why) {
  if (const Status status = MarkDamaged(runtime_.files, options_.data_dir, why); !status.ok()) {
    reporter_.Error("the damage could not be recorded for the next start: ", status);
    return runtime_.transfers.PostAfter(std::chrono::seconds(1), [this, why] { Store(why); });
  }
  if (const std::optional<std::string> obstacle = WhyNotSetAside(options_, runtime_.files)) {
    return reporter_.Error(
        "the log is damaged beyond repair, and this node's next start will fail: ", why, ". ",
        *obstacle);
  }
  restart_heals_ = true;
  reporter_.Error(
      "the log is damaged beyond repair. Restart this node, and it sets the log aside "
      "once the others can do without it: ",
      why);
}

}  // namespace synod
