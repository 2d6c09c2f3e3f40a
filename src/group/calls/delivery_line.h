#pragma once

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "base/sparse.h"

namespace synod {

// Keeps batches of callbacks in order, though several threads bring them and none runs them under
// a lock. One thread at a time delivers, and takes over what the others leave. The owner locks it.
template <typename Item>
class DeliveryLine {
 public:
  // True if the caller must deliver `batch`, and then call Next. Otherwise the items are taken.
  bool Join(std::vector<Item>& batch) {
    if (!std::exchange(delivering_, true)) return true;
    std::ranges::move(batch, std::back_inserter(left_.Edit()));
    return false;
  }

  // Fills the empty `batch` with what has been left meanwhile. If that is nothing, the caller is
  // done.
  void Next(std::vector<Item>& batch) {
    delivering_ = left_.edited();
    if (delivering_) batch.swap(left_.Edit());
    left_.Reset();
  }

 private:
  Sparse<std::vector<Item>> left_;
  bool delivering_ = false;
};

}  // namespace synod
