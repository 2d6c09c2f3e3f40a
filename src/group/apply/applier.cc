#include "group/apply/applier.h"

#include "base/check.h"

namespace synod {

Applier::Applier(GroupId group, const GroupSettings& settings, const Services& services,
                 Scheduler& scheduler, Budget& budget, const MachineFactory& factory,
                 DirectoryAlarm& alarm, StateMachines machines, Committer& committer,
                 ReadQueue& reads, ReplayPoints& replay_points, LastError& last_error, Start start)
    : group_(group),
      services_(services),
      scheduler_(scheduler),
      executor_(group, settings, services, factory, alarm, std::move(machines), committer,
                replay_points),
      monitor_(group, settings, services, budget, committer, reads, last_error, start,
               executor_.machines().any_on_disk()),
      slices_(group, services, scheduler, monitor_, executor_, committer, reads, start) {
  if (any_on_disk()) executor_.ExpectValues(std::move(start.votes));
}

void Applier::Schedule(std::vector<Task>& slices) {
  if (Task slice = slices_.Claim()) slices.push_back(std::move(slice));
}

void Applier::Freeze(bool complete, Captured done) {
  SYNOD_CHECK(done);
  const Status refusal = monitor_.RequestFreeze(complete, done);
  if (refusal.ok()) return;
  services_.workers.Post([done = std::move(done), refusal]() mutable { done(refusal); });
}

std::uint64_t Applier::Reload(std::shared_ptr<const Checkpoint> checkpoint, OwnFiles files) {
  const std::uint64_t order = monitor_.BeginResume(std::move(checkpoint), files);
  ReplaceMachines([this](const Status& replaced) {
    monitor_.Resume(replaced);
    EndReload();
  });
  return order;
}

void Applier::FreezeReloaded(std::shared_ptr<const Checkpoint> checkpoint, Captured done) {
  monitor_.BeginReload();
  ReplaceMachines([this, checkpoint = std::move(checkpoint),
                   done = std::move(done)](const Status& replaced) mutable {
    services_.snapshots.Post([this, pin = scheduler_.Pin(group_), replaced, checkpoint,
                              done = std::move(done)]() mutable {
      done(replaced.ok() ? PrepareAndFreeze(checkpoint.get()) : replaced);
      EndReload();
    });
  });
}

// Users' factories may run only on the transfer thread, and `then` runs there too.
void Applier::ReplaceMachines(Function<void(const Status&)> then) {
  services_.transfers.Post([this, pin = scheduler_.Pin(group_), then = std::move(then)]() mutable {
    then(services_.halted ? Status(StatusCode::kStopped, "the node has stopped")
                          : executor_.Reload());
  });
}

Result<Capture> Applier::PrepareAndFreeze(const Checkpoint* checkpoint) {
  std::optional<Fault> fault = executor_.machines().Open(monitor_.provenance());
  if (!fault) fault = executor_.Prepare(checkpoint);
  if (fault) return fault->status;
  return slices_.Freeze(/*complete=*/true);
}

void Applier::EndReload() {
  monitor_.EndReload();
  slices_.Schedule();
  scheduler_.Wake(group_);
}

bool Applier::DestroyMachines(Task done) {
  if (!closed()) return false;
  services_.workers.Post([this, pin = scheduler_.Pin(group_), done = std::move(done)]() mutable {
    executor_.DestroyMachines();
    done();
  });
  return true;
}

}  // namespace synod
