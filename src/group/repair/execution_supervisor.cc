#include "group/repair/execution_supervisor.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {

ExecutionSupervisor::ExecutionSupervisor(GroupId group, GroupContext& context, Instance& instance,
                                         Applier& applier, const Checkpointer& checkpointer,
                                         StateRecord record)
    : group_(group),
      context_(context),
      instance_(instance),
      applier_(applier),
      checkpointer_(checkpointer),
      record_(std::move(record)) {
  if (quarantined()) applier_.Halt(Quarantined(group_, record_.quarantine));
  applier_.SetSkips(instance_.membership().skipped, record_.honored_skips);
}

// A replica passes a skipped command only after it has durably honored the skip. So until then, a
// state that is past the command has come about by executing it. The applier checks the state
// machines for that. The checkpoint is checked here, at each call, as a peer's may replace it.
void ExecutionSupervisor::TakeSkips() {
  const std::vector<Position>& skipped = instance_.membership().skipped;
  const std::size_t honored = rebuilding_ ? rebuilding_->second : record_.honored_skips;
  if (const std::optional<Position> held = FindHeldSkip(honored);
      held && (rebuilding_ || !quarantined())) {
    // Rare: a checkpoint holds a command that the others have skipped.
    Quarantine(HoldsSkipped(*held).message());
  }
  if (std::exchange(given_skips_, skipped.size()) != skipped.size()) {
    applier_.SetSkips(skipped, honored);
  }
}

std::optional<Position> ExecutionSupervisor::FindHeldSkip(std::size_t honored) const {
  const std::vector<Position>& skipped = instance_.membership().skipped;
  for (std::size_t i = honored; i < skipped.size(); ++i) {
    if (checkpointer_.Holds(skipped[i])) return skipped[i];
  }
  return std::nullopt;
}

void ExecutionSupervisor::Quarantine(const std::string& why) {
  if (quarantined() && !rebuilding_ && storing_ == 0) return;
  rebuilding_.reset();
  record_.quarantine = why;
  applier_.Halt(Quarantined(group_, why));
  Store(record_);
}

void ExecutionSupervisor::Store(const StateRecord& record) {
  const int order = ++storing_;
  context_.host.SaveStateRecord(group_, record, [this, order, record] {
    if (order != storing_) return;  // A later one has overruled it.
    storing_ = 0;
    record_ = record;
    if (quarantined()) return;
    rebuilding_.reset();
    TakeSkips();
    applier_.SetSkips(instance_.membership().skipped, record_.honored_skips);
  });
}

bool ExecutionSupervisor::Advance(const Applier::Progress& progress, bool busy, Time now) {
  TakeSkips();
  Report(progress);
  if (!halted_) {
    rebuild_.reset();
    HonorSkips(progress);
    return false;
  }
  if (progress.reloading) return false;
  if (progress.doubt == Fault::Doubt::kState && !quarantined()) {
    record_.quarantine = "its state is past a command that the other members have skipped";
    Store(record_);
  }
  if (storing_ == 0) rebuilding_.reset();  // It has failed.
  const std::vector<Position>& skipped = instance_.membership().skipped;
  const bool cured = !quarantined() && progress.failing_command &&
                     std::ranges::count(skipped, *progress.failing_command) != 0;
  if (!cured && !rebuild_pending()) return SeekSuccessor(now);
  if (busy || storing_ != 0 || !applier_.CanReload()) return true;
  // Rare: a halted replica is reloaded, for a skip or a rebuild.
  return Reload();
}

// True if it needs ticks.
bool ExecutionSupervisor::Reload() {
  using enum Applier::OwnFiles;
  const std::optional<Applier::OwnFiles> rebuild = std::exchange(rebuild_, std::nullopt);
  // The peer may have offered its checkpoint before it heard of the skip. The rebuild then fails.
  if (rebuild == kReplace && FindHeldSkip(record_.honored_skips)) return true;
  // Files that are kept are checked as at any start, unless a caller takes them as they are.
  const bool starts_clean = rebuild && (rebuild != kKeep || quarantined());
  const std::vector<Position>& skipped = instance_.membership().skipped;
  applier_.SetSkips(skipped, starts_clean ? skipped.size() : record_.honored_skips);
  const std::uint64_t order = applier_.Reload(checkpointer_.current(), rebuild.value_or(kKeep));
  if (starts_clean) rebuilding_.emplace(order, skipped.size());
  return false;
}

void ExecutionSupervisor::Report(const Applier::Progress& progress) {
  if (std::exchange(halted_, progress.halted()) == halted_) return;
  instance_.set_halted(halted_);
  if (halted_) {
    context_.services.reporter.Error(progress.stopped.message());
  } else {
    context_.services.reporter.Warning("group ", group_, " has been reloaded, and executes again");
  }
  context_.host.Publish({.kind = halted_ ? EventKind::kGroupStopped : EventKind::kGroupResumed,
                         .group = group_,
                         .status = progress.stopped});
}

void ExecutionSupervisor::HonorSkips(const Applier::Progress& progress) {
  if (storing_ != 0) return;
  if (rebuilding_) {
    if (progress.restores >= rebuilding_->first) Store({rebuilding_->second});
  } else if (!quarantined() && progress.skips_checked > record_.honored_skips) {
    Store({progress.skips_checked});
  }
}

// A halted master hands over to the first voter that says that it is ready. True while it leads.
bool ExecutionSupervisor::SeekSuccessor(Time now) {
  const std::vector<NodeId>& voters = instance_.membership().voters;
  if (instance_.proposer() == nullptr || voters.size() == 1) return false;
  if (now < probe_at_) return true;
  probe_at_ = now + 5 * context_.settings.retry;
  for (const NodeId voter : voters) {
    if (voter != context_.settings.self && instance_.peers().IsUp(voter))
      instance_.Probe(voter, now);
  }
  return true;
}

}  // namespace synod
