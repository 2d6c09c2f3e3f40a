#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "base/check.h"

namespace synod {

// For the many queues of each group, which mostly hold one item or none. Unlike std::deque
// it allocates nothing until it is used, and then keeps to the same few cache lines. Pushing and
// popping invalidate references.
template <typename T>
class Fifo {
 public:
  bool empty() const { return items_.empty(); }
  std::size_t size() const { return items_.size() - popped_; }

  T& operator[](std::size_t index) { return items_[popped_ + index]; }
  const T& operator[](std::size_t index) const { return items_[popped_ + index]; }
  T& front() { return items_[popped_]; }
  const T& front() const { return items_[popped_]; }
  T& back() { return items_.back(); }

  void Push(T&& item) { items_.push_back(std::move(item)); }

  T Pop() {
    SYNOD_CHECK(!empty());
    T item = std::move(front());
    if (++popped_ == items_.size()) {
      Clear();
    } else if (popped_ > kKeptItems && popped_ >= size()) {
      items_.erase(items_.begin(), items_.begin() + std::exchange(popped_, 0));
    }
    return item;
  }

  void Clear() {
    items_.clear();
    popped_ = 0;
    if (items_.capacity() > kKeptItems) items_.shrink_to_fit();
  }

 private:
  static constexpr std::size_t kKeptItems = 16;

  std::vector<T> items_;  // The first `popped_` have been moved from.
  std::size_t popped_ = 0;
};

}  // namespace synod
