#include "group/io_loop.h"

#include <utility>

#include "group/format/batch.h"

namespace synod {
namespace {

std::size_t Cost(const Accept& accept) { return 2 * sizeof(Accept) + accept.value.size(); }
std::size_t Cost(const Bytes& run) { return 4 * sizeof(Bytes) + run.size(); }

}  // namespace

void IOLoop::Defer(const Accept& accept) {
  if (deferred_.contains(accept.instance)) return;
  const ProtocolSettings& settings = context_.settings;
  while (!deferred_.empty() &&
         (deferred_.size() >= 4 * settings.window_instances ||
          deferred_bytes_ >= settings.window_bytes || context_.budgets.deferred.spent())) {
    PopDeferred();
  }
  if (!context_.budgets.deferred.TryTake(Cost(accept))) return;
  // Rare: an early Accept waits for the ones before it.
  deferred_bytes_ += Cost(accept);
  deferred_.emplace(accept.instance, accept);
}

std::optional<Accept> IOLoop::TakeDeferred(InstanceId through) {
  if (deferred_.empty() || deferred_.begin()->first > through) return std::nullopt;
  return PopDeferred();
}

void IOLoop::DropDeferred() {
  while (!deferred_.empty()) PopDeferred();
}

Accept IOLoop::PopDeferred() {
  Accept accept = std::move(deferred_.extract(deferred_.begin()).mapped());
  deferred_bytes_ -= Cost(accept);
  context_.budgets.deferred.Return(Cost(accept));
  return accept;
}

// If resends queued up behind the runs that they repeat, a slow master would cause more resends,
// and those would make it slower still. So a resend takes the place of its earlier copy.
void IOLoop::AddRun(const Value& value) {
  const std::optional<Run> run = ParseRun(value.view());
  if (!run || !context_.budgets.forwarded.TryTake(Cost(value.bytes()))) return;
  const auto [place, added] = runs_.try_emplace({run->origin, run->start_count, run->first});
  if (!added) context_.budgets.forwarded.Return(Cost(place->second));
  place->second = value.bytes();
}

// The nodes take turns, and each one's runs go in order.
void IOLoop::MoveRunsTo(std::string& batch, std::size_t limit) {
  while (!runs_.empty() && batch.size() < limit) {
    auto run = runs_.lower_bound({NodeId{last_origin_.value() + 1}, 0, 0});
    if (run == runs_.end()) run = runs_.begin();
    last_origin_ = std::get<NodeId>(run->first);
    batch += run->second.view();
    context_.budgets.forwarded.Return(Cost(run->second));
    runs_.erase(run);
  }
}

void IOLoop::DropRuns() {
  for (const auto& [key, run] : runs_) context_.budgets.forwarded.Return(Cost(run));
  runs_.clear();
}

}  // namespace synod
