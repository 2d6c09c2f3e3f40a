#include "group/apply/chosen_queue.h"

#include <optional>

#include "base/check.h"

namespace synod {
namespace {

std::size_t QueuedCost(const Value& value) { return 2 * sizeof(Value) + value.size(); }

}  // namespace

bool ChosenQueue::Offer(InstanceId instance, Value&& value) {
  if (instance != next()) return false;
  // Backlogs get half the budget, so that slow groups leave room for those that keep up.
  const bool fits = items_.empty()
                        ? !budget_.spent()
                        : budget_.used() < budget_.limit() / 2 && bytes_ < settings_.window_bytes;
  if (fits) Add(std::move(value));
  return fits;
}

bool ChosenQueue::HasRoomFor(const std::vector<Value>& page) const {
  SYNOD_CHECK(!page.empty());
  return page.back().size() <= 2 * settings_.page_bytes || !budget_.spent();
}

void ChosenQueue::AddPage(InstanceId from, const std::vector<Value>& page) {
  if (from != next()) return;
  for (const Value& value : page) Add(Value(value));
  page_end_ = added_through_;
  page_slices_ = 0;
}

bool ChosenQueue::CountSlice() {
  if (!holds_page()) return false;
  if (++page_slices_ >= kPageSlices) {
    Drop();
  } else if (taken_through() >= page_end_) {
    page_end_ = 0;
  }
  return !holds_page();
}

Value ChosenQueue::Take() {
  SYNOD_CHECK(CanTake());
  Value item = items_.Pop();
  const std::size_t cost = QueuedCost(item);
  SYNOD_CHECK(cost <= bytes_);
  bytes_ -= cost;
  budget_.Return(cost);
  return item;
}

void ChosenQueue::Drop() {
  SYNOD_CHECK(items_.empty() == (bytes_ == 0));
  added_through_ = taken_through();
  items_.Clear();
  budget_.Return(std::exchange(bytes_, 0));
  page_end_ = 0;
}

void ChosenQueue::RestartAfter(InstanceId instance) {
  Drop();
  added_through_ = instance;
}

void ChosenQueue::Add(Value&& value) {
  const std::size_t cost = QueuedCost(value);
  items_.Push(std::move(value));
  bytes_ += cost;
  budget_.Take(cost);
  ++added_through_;
}

}  // namespace synod
