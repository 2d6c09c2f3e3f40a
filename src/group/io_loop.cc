#include "group/io_loop.h"

#include <utility>

namespace synod {
namespace {

std::size_t Cost(const Accept& accept) { return 2 * sizeof(Accept) + accept.value.size(); }
std::size_t Cost(const Bytes& run) { return 2 * sizeof(Bytes) + run.size(); }

}  // namespace

void IOLoop::Defer(const Accept& accept) {
  if (deferred_.contains(accept.instance)) return;
  const ProtocolSettings& settings = context_.settings;
  while (!deferred_.empty() &&
         (deferred_.size() >= 4 * settings.window_instances ||
          deferred_bytes_ >= settings.window_bytes || context_.deferred.spent())) {
    PopDeferred();
  }
  if (!context_.deferred.TryTake(Cost(accept))) return;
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
  context_.deferred.Return(Cost(accept));
  return accept;
}

void IOLoop::AddRun(const Value& run) {
  if (context_.forwarded.TryTake(Cost(run.bytes()))) runs_.push_back(run.bytes());
}

void IOLoop::MoveRunsTo(std::string& batch, std::size_t limit) {
  auto run = runs_.begin();
  for (; run != runs_.end() && batch.size() < limit; ++run) {
    batch += run->view();
    context_.forwarded.Return(Cost(*run));
  }
  runs_.erase(runs_.begin(), run);
}

void IOLoop::DropRuns() {
  for (const Bytes& run : runs_) context_.forwarded.Return(Cost(run));
  runs_.clear();
}

}  // namespace synod
