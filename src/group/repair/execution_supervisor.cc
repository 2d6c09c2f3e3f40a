#include "group/repair/execution_supervisor.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {

ExecutionSupervisor::ExecutionSupervisor(GroupId group, const ProtocolSettings& settings,
                                         const Reporter& reporter, GroupLog& log, EventSink& events,
                                         Instance& instance, Applier& applier,
                                         const CheckpointStore& store, StateRecord record)
    : group_(group),
      settings_(settings),
      reporter_(reporter),
      log_(log),
      events_(events),
      instance_(instance),
      applier_(applier),
      store_(store),
      record_(std::move(record)) {}

void ExecutionSupervisor::Open() {
  if (quarantined()) applier_.Halt(Quarantined(group_, record_.quarantine));
  applier_.SetSkips(instance_.membership().skipped, record_.honored_skips);
}

// A replica passes a skipped command only after it has durably honored the skip. So until then, a
// state that is past the command has come about by executing it. The applier checks the state
// machines for that. The checkpoint is checked here, at each call, as a peer's may replace it.
void ExecutionSupervisor::TakeSkips() {
  const std::vector<Position>& skipped = instance_.membership().skipped;
  const std::size_t honored = rebuilding_ ? rebuilding_->honored_skips : record_.honored_skips;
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
    if (store_.Holds(skipped[i])) return skipped[i];
  }
  return std::nullopt;
}

void ExecutionSupervisor::Quarantine(const std::string& why) {
  SYNOD_CHECK(!why.empty());  // An empty reason stands for no quarantine.
  if (quarantined() && !rebuilding_ && unsynced_records_ == 0) return;
  rebuilding_.reset();
  record_.quarantine = why;
  applier_.Halt(Quarantined(group_, why));
  Store(record_);
}

void ExecutionSupervisor::Store(const StateRecord& record) {
  const int order = ++unsynced_records_;
  log_.SaveStateRecord(group_, record, [this, order, record] {
    if (order != unsynced_records_) return;  // A later record has overruled this one.
    unsynced_records_ = 0;
    record_ = record;
    if (quarantined()) return;
    rebuilding_.reset();
    TakeSkips();
    applier_.SetSkips(instance_.membership().skipped, record_.honored_skips);
  });
}

bool ExecutionSupervisor::Advance(const Applier::Progress& progress, bool busy, Time now) {
  TakeSkips();
  ReportHaltOrResume(progress);
  reloads_ = halted_ && progress.reloading;
  if (!halted_) {
    requested_rebuild_.reset();
    HonorSkips(progress);
    return false;
  }
  if (reloads_) return false;
  if (progress.doubt == Fault::Doubt::kState && !quarantined()) {
    record_.quarantine = "its state is past a command that the other members have skipped";
    Store(record_);
  }
  if (unsynced_records_ == 0) rebuilding_.reset();  // Still halted, so any rebuild has failed.
  const std::vector<Position>& skipped = instance_.membership().skipped;
  const bool cured = !quarantined() && progress.failing_command &&
                     std::ranges::count(skipped, *progress.failing_command) != 0;
  reloads_ = cured || rebuild_pending();
  if (!reloads_) return SeekSuccessor(now);
  if (busy || unsynced_records_ != 0 || !applier_.CanReload()) return true;
  // Rare: a halted replica is reloaded, for a skip or a rebuild.
  return Reload();
}

// True if it needs ticks.
bool ExecutionSupervisor::Reload() {
  using enum Applier::OwnFiles;
  SYNOD_CHECK(unsynced_records_ == 0);
  const std::optional<Applier::OwnFiles> rebuild = std::exchange(requested_rebuild_, std::nullopt);
  // The peer may have offered its checkpoint before it heard of the skip. The rebuild then fails.
  if (rebuild == kReplace && FindHeldSkip(record_.honored_skips)) return true;
  // Files that are kept are checked as at any start, unless a caller takes them as they are.
  const bool starts_clean = rebuild && (rebuild != kKeep || quarantined());
  const std::vector<Position>& skipped = instance_.membership().skipped;
  applier_.SetSkips(skipped, starts_clean ? skipped.size() : record_.honored_skips);
  const std::uint64_t restores = applier_.Reload(store_.current(), rebuild.value_or(kKeep));
  if (starts_clean) rebuilding_ = Rebuilding{restores, skipped.size()};
  return false;
}

void ExecutionSupervisor::ReportHaltOrResume(const Applier::Progress& progress) {
  if (std::exchange(halted_, progress.halted()) == halted_) return;
  instance_.set_halted(halted_);
  if (halted_) {
    reporter_.Error(progress.stopped.message());
  } else {
    reporter_.Warning("group ", group_, " has been reloaded, and executes again");
  }
  events_.Publish({.kind = halted_ ? EventKind::kGroupStopped : EventKind::kGroupResumed,
                   .group = group_,
                   .status = progress.stopped});
}

void ExecutionSupervisor::HonorSkips(const Applier::Progress& progress) {
  if (unsynced_records_ != 0) return;
  if (rebuilding_) {
    if (progress.restores >= rebuilding_->restores) Store({rebuilding_->honored_skips});
  } else if (!quarantined() && progress.skips_checked > record_.honored_skips) {
    Store({progress.skips_checked});
  }
}

// A halted master hands over to the first voter that says that it is ready. True while it leads.
bool ExecutionSupervisor::SeekSuccessor(Time now) {
  const std::vector<NodeId>& voters = instance_.membership().voters;
  if (instance_.proposer() == nullptr || voters.size() == 1) return false;
  if (now < probe_at_) return true;
  probe_at_ = now + 5 * settings_.retry;
  for (const NodeId voter : voters) {
    if (voter != settings_.self && instance_.peers().IsUp(voter)) instance_.Probe(voter, now);
  }
  return true;
}

}  // namespace synod
