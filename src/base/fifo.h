#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/check.h"

namespace synod {

// For the many queues of each group. Unlike std::deque it holds no memory while it is empty, and
// allocates nothing per item: it is a ring, which grows and shrinks with its contents. Pushing
// and popping invalidate references.
template <typename T>
class Fifo {
 public:
  Fifo() = default;
  Fifo(const Fifo&) = delete;
  Fifo& operator=(const Fifo&) = delete;
  ~Fifo() { Clear(); }

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }

  T& operator[](std::size_t index) { return ring_[(popped_ + index) & (capacity_ - 1)]; }
  const T& operator[](std::size_t index) const {
    return ring_[(popped_ + index) & (capacity_ - 1)];
  }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }
  T& back() { return (*this)[size_ - 1]; }

  void Push(T&& item) {
    if (ring_ == nullptr) {
      ring_ = std::allocator<T>().allocate(capacity_);
    } else if (size_ == capacity_) {
      Resize(2 * capacity_);
    }
    std::construct_at(&(*this)[size_++], std::move(item));
  }

  T Pop() {
    SYNOD_CHECK(!empty());
    T item = std::move(front());
    DropFront();
    return item;
  }

  void DropFront() {
    SYNOD_CHECK(!empty());
    std::destroy_at(&front());
    ++popped_;
    if (--size_ == 0) {
      std::allocator<T>().deallocate(std::exchange(ring_, nullptr), capacity_);
      capacity_ = std::bit_ceil(std::min({std::exchange(popped_, 0), capacity_, kSmallCapacity}));
    } else if (capacity_ > kSmallCapacity && size_ < capacity_ / 16) {
      Resize(capacity_ / 4);
    }
  }

  // Removes the items from index `first` on that `unwanted` picks, and keeps the order of the rest.
  void EraseIf(std::size_t first, const auto& unwanted) {
    std::size_t kept = first;
    for (std::size_t i = first; i < size_; ++i) {
      if (unwanted((*this)[i])) continue;
      if (kept != i) (*this)[kept] = std::move((*this)[i]);
      ++kept;
    }
    if (kept == 0) return Clear();
    while (size_ > kept) std::destroy_at(&(*this)[--size_]);
  }

  void Clear() {
    while (!empty()) DropFront();
  }

 private:
  // Up to this, a ring never shrinks, and starts as large as the last one needed to be.
  static constexpr std::uint32_t kSmallCapacity = 16;

  void Resize(std::uint32_t capacity) {
    SYNOD_CHECK(capacity > size_);
    T* const ring = std::allocator<T>().allocate(capacity);
    for (std::size_t i = 0; i < size_; ++i) {
      std::construct_at(ring + i, std::move((*this)[i]));
      std::destroy_at(&(*this)[i]);
    }
    std::allocator<T>().deallocate(std::exchange(ring_, ring), std::exchange(capacity_, capacity));
    popped_ = 0;
  }

  T* ring_ = nullptr;           // Null exactly while the queue is empty.
  std::uint32_t capacity_ = 1;  // A power of two. Of the next ring, while there is none.
  std::uint32_t popped_ = 0;    // From this ring. It may wrap around.
  std::uint32_t size_ = 0;
};

}  // namespace synod
