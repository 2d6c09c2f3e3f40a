#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "synod/bytes.h"

namespace synod {

// Encodes proposals back to back in shared buffers, so that small ones need no allocation of their
// own, and a run of them is copied as one piece. Not thread-safe.
class EntryPacker {
 public:
  // No entry that is larger shares a buffer.
  static constexpr std::size_t kMaxBufferBytes = std::size_t{16} << 10;

  Bytes Pack(std::string_view header, std::string_view value) {
    const std::size_t size = header.size() + value.size();
    if (size > room_) {
      // No budget counts the room that is left, so it stays in proportion to what has been packed.
      const std::size_t expected = std::max(2 * packed_, std::min(last_packed_, kFirstBufferBytes));
      room_ = std::max(size, std::min(expected, kMaxBufferBytes));
      buffer_ = std::make_shared_for_overwrite<char[]>(room_);  // NOLINT(*-avoid-c-arrays)
      next_ = buffer_.get();
    }
    char* const entry = std::exchange(next_, next_ + size);
    value.copy(entry + header.copy(entry, header.size()), value.size());
    room_ -= size;
    packed_ += size;
    return {buffer_, {entry, size}};
  }

  // Lets go of the present buffer.
  void Flush() {
    if (packed_ == 0) return;
    buffer_.reset();
    room_ = 0;
    last_packed_ = std::exchange(packed_, 0);
  }

 private:
  static constexpr std::size_t kFirstBufferBytes = 1280;

  std::shared_ptr<char[]> buffer_;  // NOLINT(*-avoid-c-arrays)
  char* next_ = nullptr;
  std::size_t room_ = 0;
  std::size_t packed_ = 0;
  std::size_t last_packed_ = 0;
};

}  // namespace synod
