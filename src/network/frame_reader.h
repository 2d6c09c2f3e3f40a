// On the wire, a frame is its length as a little-endian u32, then that many bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "synod/status.h"
#include "synod/transport.h"

namespace synod {

using FrameLength = std::uint32_t;

// Cuts a stream into frames. Each frame gets memory of exactly its size, so keeping one pins no
// other. What arrives along with a frame's length is copied there, and the rest is read in place.
class FrameReader {
 public:
  explicit FrameReader(std::size_t max_frame_bytes);

  // Applies from the next frame on.
  void set_max_frame_bytes(std::size_t bytes) { max_frame_bytes_ = bytes; }

  // Where the next read must put its bytes, in order. Only once Next has returned no frame.
  std::array<std::span<char>, 2> Space();

  // That read has put `size` bytes there.
  void Commit(std::size_t size);

  // The next whole frame, if there is one. After an error the stream is of no more use.
  Result<std::optional<Bytes>> Next();

  // The length that Next has refused.
  FrameLength refused_length() const { return length_; }

  // Whether bytes have been committed that Next has not reached yet.
  bool has_unused_bytes() const { return !staged_.empty(); }

 private:
  static constexpr std::size_t kStagingBytes = std::size_t{32} << 10;

  // Bounds one read, so that other connections get their turn during a large frame.
  static constexpr std::size_t kMaxReadBytes = std::size_t{512} << 10;

  // Moves staged bytes to `to` until `filled` reaches `size`. True if it does.
  bool Fill(char* to, std::size_t& filled, std::size_t size);

  std::size_t max_frame_bytes_;
  std::unique_ptr<char[]> staging_;
  std::string_view staged_;  // The part of staging_ that is read but not yet used.

  FrameLength length_ = 0;
  std::size_t length_filled_ = 0;
  std::shared_ptr<char[]> body_;  // Null until the length is complete.
  std::size_t body_filled_ = 0;
};

}  // namespace synod
