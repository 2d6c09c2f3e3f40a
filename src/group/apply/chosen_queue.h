#pragma once

#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "base/budget.h"
#include "base/fifo.h"
#include "group/format/batch.h"
#include "instance/context.h"

namespace synod {

// The chosen values that wait in memory to be executed, in order and without gaps. They are paid
// for from a budget that all groups share. A value for which there is no room is left out, and
// comes later in a page that is read back from the log. Not thread-safe.
class ChosenQueue {
 public:
  // After so many slices the rest of a page is dropped, so that other groups can replay theirs.
  static constexpr int kPageSlices = 100;

  ChosenQueue(const ProtocolSettings& settings, Budget& budget)
      : settings_(settings), budget_(budget) {}

  // The instance that must be added next.
  InstanceId next() const { return added_through_ + 1; }

  // The last instance that is known to be chosen, whether or not it was added.
  InstanceId chosen() const { return chosen_; }
  void set_chosen(InstanceId chosen) { chosen_ = chosen; }

  // Whether the queue is empty only because chosen values were left out.
  bool starved() const { return items_.empty() && added_through_ < chosen_; }

  // False if `instance` is not next, or there is no room.
  bool Offer(InstanceId instance, Value&& value);

  // Only a page that ends in an oversized value has to wait for the budget.
  bool HasRoomFor(const std::vector<Value>& page) const;

  // Does nothing unless `from` is next.
  void AddPage(InstanceId from, const std::vector<Value>& page);
  bool holds_page() const { return page_end_ != 0; }

  // After each slice. True if that is the end of a page, which is used up or has taken too long.
  bool CountSlice();

  // No instance beyond `limit` can be taken.
  void set_limit(InstanceId limit) { limit_ = limit; }
  bool CanTake() const { return !items_.empty() && taken_through() < limit_; }
  Value Take();

  // Gives back the memory of the values that have not been taken. The first of them is next again.
  void Drop();

  // Likewise, but the instance after `instance` is next.
  void RestartAfter(InstanceId instance);

 private:
  InstanceId taken_through() const { return added_through_ - items_.size(); }
  void Add(Value&& value);

  const ProtocolSettings& settings_;
  Budget& budget_;
  Fifo<Value> items_;
  std::size_t bytes_ = 0;  // What items_ has taken from the budget.
  InstanceId added_through_ = 0;
  InstanceId chosen_ = 0;
  InstanceId limit_ = std::numeric_limits<InstanceId>::max();
  InstanceId page_end_ = 0;  // The last instance of the page that is being executed, or zero.
  int page_slices_ = 0;      // Since that page was added.
};

}  // namespace synod
