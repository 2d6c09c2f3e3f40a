#include "group/chosen_dispatcher.h"

#include <utility>

#include "base/check.h"
#include "group/format/batch.h"

namespace synod {
namespace {

// While no caller here waits, chosen values gather up to this size before they are executed.
constexpr std::size_t kMaxGatheredBytes = std::size_t{64} << 10;
constexpr std::size_t kGatheredInstanceBytes = std::size_t{2} << 10;  // Counted beside its value.

}  // namespace

bool ChosenDispatcher::TakeChosen(Time now) {
  bool steady = true;
  parts_.guard.OnOutput(output_, parts_.published);
  for (auto& [instance, value] : output_.chosen) {
    SYNOD_CHECK(instance > parts_.published.load(std::memory_order_relaxed));
    // The Applier reports a value that cannot be parsed, when it gets there.
    const Batch batch = ParseBatch(value.view()).value_or(Batch{});
    parts_.clock.Observe(batch.time, now);
    if (!batch.runs.empty()) parts_.maintenance->comparer().OnCommands();
    if (batch.asks_for_digests()) {
      parts_.maintenance->comparer().OnMarker(instance);
      steady = false;
    }
    for (Decoder runs(batch.runs); !runs.empty();) NoteRun(TakeRun(runs), now);
    parts_.io_loop.Measure(instance, batch, value.size(), now);
    gathered_bytes_ += kGatheredInstanceBytes + value.size();
    execute_by_ = std::min(execute_by_, now + 5 * settings_.mark_delay);

    // Before the Applier can answer a caller: a lease read that starts after that answer must wait
    // for this value.
    parts_.published = instance;
    if (parts_.maintenance.adopting() || !parts_.applier.Offer(instance, std::move(value))) {
      steady = false;
    }
  }
  parts_.published = parts_.instance.chosen().instance;  // A peer's checkpoint moves it too.
  output_.chosen.clear();
  return steady;
}

void ChosenDispatcher::NoteRun(const Run& run, Time now) {
  if (run.origin != settings_.self) {
    if (parts_.instance.proposer() == nullptr) return;
    run.routed != StartId{} ? ExecuteNow() : waiting_origins_.push_back(run.origin);
    return;
  }
  Committer& committer = parts_.committer;
  if (run.directory == committer.session() &&
      committer.Remembers(run.start_count, run.first + run.count - 1) &&
      run.start_count == settings_.start_count) {
    if (!committer.routed()) committer.OnChosen(run, now);
    ExecuteNow();
  }
}

void ChosenDispatcher::AnnounceToOrigins() {
  for (const NodeId origin : waiting_origins_) parts_.instance.AnnounceTo(origin);
  waiting_origins_.clear();
}

// While more is on its way and no caller here waits, instances gather for one slice. Not when
// memory is short, since the Applier would take them for a backlog.
void ChosenDispatcher::StartExecuting(std::vector<Task>& slices) {
  const auto may_gather = [&] {
    return gathered_bytes_ < kMaxGatheredBytes && parts_.instance.expects_mark() &&
           budget_.used() < budget_.limit() / 4;
  };
  if (!std::exchange(urgent_, false) && (gathered_bytes_ == 0 || may_gather())) return;
  gathered_bytes_ = 0;
  execute_by_ = kNever;
  parts_.applier.Schedule(slices);
}

}  // namespace synod
