#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>
#include <span>

namespace synod::storage {

// The memory from which segments are written with O_DIRECT. A large one asks for huge pages: the
// kernel then pins a few pages for a write instead of hundreds, and the disk gets a few long
// pieces.
class WriteBuffer {
 public:
  // `size` is a multiple of the block size, to which the bytes are aligned. They are not kept from
  // one call to the next.
  std::span<char> Get(std::size_t size) {
    if (size > capacity()) {
      bytes_.reset();
      const std::size_t capacity =
          std::bit_ceil(size <= kSmallBytes ? size : std::max(size, kHugePageBytes));
      const std::align_val_t alignment{std::min(capacity, kHugePageBytes)};
      bytes_ = {static_cast<char*>(operator new(capacity, alignment)), {capacity, alignment}};
      if (capacity >= kHugePageBytes) madvise(bytes_.get(), capacity, MADV_HUGEPAGE);  // A hint.
    }
    return {bytes_.get(), size};
  }

  // For a log that has fallen idle.
  void Shrink() {
    if (capacity() > kHugePageBytes) bytes_.reset();
  }

 private:
  static constexpr std::size_t kSmallBytes = std::size_t{64} << 10;
  static constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

  struct Free {
    void operator()(char* bytes) const { operator delete(bytes, alignment); }

    std::size_t capacity;
    std::align_val_t alignment;
  };

  std::size_t capacity() const { return bytes_ ? bytes_.get_deleter().capacity : 0; }

  std::unique_ptr<char, Free> bytes_{nullptr, {}};
};

}  // namespace synod::storage
