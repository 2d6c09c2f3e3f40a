// How halted state machines are replaced by new ones, which start as they would after a crash.
#include <utility>

#include "base/check.h"
#include "group/apply/applier.h"

namespace synod {

bool Applier::CanReload() const {
  const std::lock_guard lock(mutex_);
  return progress_.halted() && closed_ && !scheduled_ && !progress_.reloading && provenance_;
}

// While `reloading` is set no slice runs, so the replica belongs to the reload.
void Applier::BeginReload(Function<void(const Status&)> then) {
  SYNOD_CHECK(CanReload());
  const std::lock_guard lock(mutex_);
  progress_.reloading = true;
  // What the machines have stored since they were first opened is this cluster's.
  if (vetted_) provenance_->unnamed = Provenance::Unnamed::kTrust;
  context_.services.transfers.Post(
      [this, pin = context_.host.Pin(group_), then = std::move(then)]() mutable {
        then(context_.services.halted ? Status(StatusCode::kStopped, "the node has stopped")
                                      : executor_.Reload());
      });
}

void Applier::EndReload() {
  {
    const std::lock_guard lock(mutex_);
    progress_.reloading = false;
  }
  Schedule();
  context_.host.Wake(group_);
}

std::uint64_t Applier::Reload(std::shared_ptr<const Checkpoint> checkpoint, OwnFiles files) {
  std::unique_lock lock(mutex_);
  to_restore_ = std::move(checkpoint);
  distrust_ = files == OwnFiles::kReplace;
  refuses_files_ = files == OwnFiles::kRefuse;
  resuming_ = true;
  progress_.failing_command.reset();
  progress_.doubt = Fault::Doubt::kNothing;  // So a Halt during the reload shows.
  const std::uint64_t order = ++restores_ordered_;
  lock.unlock();
  BeginReload([this](const Status& reloaded) {
    Resume(reloaded);
    EndReload();
  });
  return order;
}

void Applier::Resume(const Status& reloaded) {
  const std::lock_guard lock(mutex_);
  resuming_ = false;
  if (progress_.doubt != Fault::Doubt::kNothing || context_.services.halted) return;
  if (!reloaded.ok()) {
    progress_.stopped = Status::Ok();
    return SetStopped(GroupStopped(group_, reloaded), Fault::Doubt::kNothing);
  }
  // Rare: a replica that had stopped executes again.
  committer_.Reopen();
  reads_.Resume(progress_.executed);
  progress_ = {.ready = false,
               .reloading = true,
               .restores = progress_.restores,
               .before_reload = progress_.once_executed()};
  queued_through_ = to_restore_ ? to_restore_->instance() : 0;
  may_reject_ = prepared_ = mid_instance_ = closed_ = false;
}

void Applier::FreezeReloaded(std::shared_ptr<const Checkpoint> checkpoint, Captured done) {
  auto freeze = [this, checkpoint = std::move(checkpoint)]() -> Result<Capture> {
    std::unique_lock lock(mutex_);
    const Provenance provenance = *provenance_;
    lock.unlock();
    std::optional<Fault> fault = executor_.machines().Open(provenance);
    if (!fault) fault = executor_.Prepare(checkpoint.get());
    if (fault) return fault->status;
    return FreezeReplica(/*complete=*/true);
  };
  BeginReload([this, freeze, done = std::move(done)](const Status& reloaded) mutable {
    context_.services.snapshots.Post([this, pin = context_.host.Pin(group_), reloaded, freeze,
                                      done = std::move(done)]() mutable {
      done(reloaded.ok() ? freeze() : reloaded);
      EndReload();
    });
  });
}

}  // namespace synod
