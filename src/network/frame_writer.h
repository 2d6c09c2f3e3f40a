#pragma once

#include <sys/uio.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/mutex.h"
#include "network/frame_reader.h"
#include "synod/function.h"

namespace synod {

// Writes frames to a stream from the caller's thread, and queues what the stream does not take at
// once. It never copies a frame's bytes. Thread-safe.
class FrameWriter {
 public:
  // Takes what it can without blocking and says how much, or nothing if the stream is broken.
  // What it leaves is offered again, 512 KiB or more at a time. Called under the writer's lock.
  using Sink = Function<std::optional<std::size_t>(std::span<iovec>)>;

  enum class Outcome : std::uint8_t {
    kDropped,
    kTaken,
    kStalled,  // Taken, and now the caller must see that Resume is called.
  };

  FrameWriter(std::size_t max_frame_bytes, std::size_t max_queue_bytes)
      : max_frame_bytes_(max_frame_bytes), max_queue_bytes_(max_queue_bytes) {}

  // Drops the queue and changes to another stream, or to none. The old sink is not called again.
  void Reset(Sink sink);

  Outcome Write(std::vector<Bytes> pieces);

  // Writes a bounded part of the queue. True if it must be called again when the stream has room.
  bool Resume();

  std::size_t backlog() const { return backlog_.load(std::memory_order_relaxed); }

 private:
  struct Frame {
    FrameLength length;
    std::vector<Bytes> pieces;

    // Part 0 is the length, and the pieces follow.
    std::size_t part_count() const { return pieces.size() + 1; }
    std::string_view part(std::size_t index) const;
    std::size_t overhead() const { return sizeof(Frame) + pieces.size() * sizeof(Bytes); }
  };

  // Offers the sink up to `max_bytes`. True if it took all that was offered.
  bool WriteSome(std::size_t max_bytes) SYNOD_REQUIRES(mutex_);
  void Advance(std::size_t bytes) SYNOD_REQUIRES(mutex_);
  void Clear() SYNOD_REQUIRES(mutex_);

  const std::size_t max_frame_bytes_;
  const std::size_t max_queue_bytes_;

  Mutex mutex_;
  Sink sink_ SYNOD_GUARDED_BY(mutex_);
  std::deque<Frame> queue_ SYNOD_GUARDED_BY(mutex_);
  // The first unsent byte is at `offset_` in this part of the first frame.
  std::size_t part_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::size_t offset_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::size_t unsent_ SYNOD_GUARDED_BY(mutex_) = 0;
  // The queue's own memory. It counts towards the bound, which tiny frames would otherwise dodge.
  std::size_t overhead_ SYNOD_GUARDED_BY(mutex_) = 0;

  // `unsent_` as of the last call's end, so that a direct write never shows as a backlog.
  std::atomic<std::size_t> backlog_ = 0;
};

}  // namespace synod
