#include "group/calls/forwarded_runs.h"

#include <optional>

namespace synod {
namespace {

// Its bytes, and about what its entry in the map takes.
std::size_t RunCost(const Bytes& run) { return 4 * sizeof(Bytes) + run.size(); }

}  // namespace

// A run that is sent again replaces its waiting copy. Keeping both would give a slow master more to
// do, which would cause yet more resends.
void ForwardedRuns::Add(const Value& encoded) {
  const std::optional<Run> run = ParseRun(encoded.view());
  if (!run || !budget_.TryTake(RunCost(encoded.bytes()))) return;
  DropFormerDirectory(*run);
  const auto [place, added] = runs_.Edit().try_emplace({run->origin, run->start_count, run->first});
  if (!added) budget_.Return(RunCost(place->second));
  place->second = encoded.bytes();
}

// Drops the origin's waiting runs if they are from another data directory than `run`. Sequence
// numbers do not order two directories, so an old run could otherwise be executed after a new one.
void ForwardedRuns::DropFormerDirectory(const Run& run) {
  for (;;) {
    const auto first = runs_->lower_bound({run.origin, 0, 0});
    if (first == runs_->end() || std::get<NodeId>(first->first) != run.origin) return;
    Decoder in(first->second.view());
    if (TakeRun(in).directory == run.directory) return;
    budget_.Return(RunCost(first->second));
    runs_.Edit().erase(first);
  }
}

bool ForwardedRuns::MoveTo(std::string& batch, std::size_t limit) {
  bool routed = false;
  while (!runs_->empty() && batch.size() < limit) {
    // The first run of the next origin.
    auto run = runs_->lower_bound({NodeId{last_origin_.value() + 1}, 0, 0});
    if (run == runs_->end()) run = runs_->begin();
    last_origin_ = std::get<NodeId>(run->first);
    batch += run->second.view();
    routed |= IsRouted(run->second.view());
    budget_.Return(RunCost(run->second));
    runs_.Edit().erase(run);
  }
  return routed;
}

void ForwardedRuns::Clear() {
  for (const auto& [key, run] : *runs_) budget_.Return(RunCost(run));
  runs_.Reset();
}

}  // namespace synod
