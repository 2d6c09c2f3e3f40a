#include "group/calls/early_accepts.h"

#include <utility>

#include "base/check.h"

namespace synod {
namespace {

std::size_t AcceptCost(const Accept& accept) { return 2 * sizeof(Accept) + accept.value.size(); }

}  // namespace

void EarlyAccepts::Add(const Accept& accept) {
  if (accepts_->contains(accept.instance)) return;
  while (!accepts_->empty() && (accepts_->size() >= 4 * settings_.window_instances ||
                                bytes_ >= settings_.window_bytes || budget_.spent())) {
    PopFirst();
  }
  if (!budget_.TryTake(AcceptCost(accept))) return;
  // Rare: an early Accept waits for the ones before it.
  bytes_ += AcceptCost(accept);
  accepts_.Edit().emplace(accept.instance, accept);
}

std::optional<Accept> EarlyAccepts::Take(InstanceId through) {
  if (accepts_->empty() || accepts_->begin()->first > through) return std::nullopt;
  return PopFirst();
}

void EarlyAccepts::Clear() {
  while (!accepts_->empty()) PopFirst();
  SYNOD_CHECK(bytes_ == 0);
}

Accept EarlyAccepts::PopFirst() {
  Accept accept = std::move(accepts_.Edit().extract(accepts_->begin()).mapped());
  SYNOD_CHECK(bytes_ >= AcceptCost(accept));
  bytes_ -= AcceptCost(accept);
  budget_.Return(AcceptCost(accept));
  return accept;
}

}  // namespace synod
