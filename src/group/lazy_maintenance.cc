#include "group/lazy_maintenance.h"

#include <utility>

namespace synod {

LazyMaintenance::LazyMaintenance(GroupId group, const GroupEnv& env,
                                 const Maintenance::Parts& parts, const StoredCheckpoint& stored,
                                 StateRecord state)
    : group_(group),
      env_(env),
      parts_(parts),
      started_(env.services.clock.Now()),
      replayer_(group, env.settings, env.services, env.log, env.limiters.replays, parts.applier) {
  const bool blank = stored.blank() && state.honored_skips == 0 && state.quarantine.empty() &&
                     parts.instance.membership().skipped.empty();
  if (blank) return;
  made_ = new Maintenance(group, env, parts, replayer_, stored, std::move(state), started_);
  Find()->Open();
}

// A caller's thread and the loop may get here at once, and the first wins. Either CloseCalls sees
// the new object, or this sees that CloseCalls has begun.
Maintenance& LazyMaintenance::Make() {
  auto fresh = std::make_unique<Maintenance>(group_, env_, parts_, replayer_, StoredCheckpoint{},
                                             StateRecord{}, started_);
  Maintenance* other = nullptr;
  if (!made_.compare_exchange_strong(other, fresh.get())) return *other;
  if (closed_) fresh->CloseCalls({StatusCode::kStopped, "the node has stopped"});
  return *fresh.release();
}

void LazyMaintenance::CloseCalls(const Status& why) {
  closed_ = true;
  if (Maintenance* const made = made_.load()) made->CloseCalls(why);
}

// Calls, messages and damage make it as they arrive. These are the other causes.
bool LazyMaintenance::IsNeeded(const Applier::Progress& progress) const {
  const Instance& instance = parts_.instance;
  const bool in_use =
      progress.consumed != 0 || progress.log_bytes >= env_.settings.checkpoints.every_bytes / 2;
  const bool in_trouble = !progress.stopped.ok() || !progress.retrying.ok() ||
                          !progress.damage.ok() || instance.undecidable() != 0 ||
                          instance.lost_vote() != 0;
  return in_use || in_trouble || instance.checkpoint_source() != NodeId{};
}

void LazyMaintenance::TakeSkips() {
  if (!parts_.instance.membership().skipped.empty()) (*this)->supervisor().TakeSkips();
}

bool LazyMaintenance::Supervise(const Applier::Progress& progress, Time now) {
  return (Find() != nullptr || IsNeeded(progress)) && (*this)->Supervise(progress, now);
}

bool LazyMaintenance::TendLog(const Applier::Progress& progress,
                              const std::vector<Output::PageRequest>& fetches, Time now) {
  if (Find() != nullptr || !fetches.empty()) return (*this)->TendLog(progress, fetches, now);
  replayer_.Advance(parts_.instance.chosen().instance, now);
  parts_.guard.Advance(progress, /*held=*/false);
  return replayer_.NeedsTicks();
}

}  // namespace synod
