#include "network/frame_writer.h"

#include <array>
#include <climits>
#include <limits>
#include <utility>

#include "base/check.h"
#include "base/coding.h"

namespace synod {
namespace {

// Bounds one turn on the network thread, which every connection shares.
constexpr std::size_t kMaxResumeBytes = std::size_t{512} << 10;

}  // namespace

std::string_view FrameWriter::Frame::part(std::size_t index) const {
  return index == 0 ? RawBytes(length) : pieces[index - 1].view();
}

void FrameWriter::Reset(Sink sink) {
  const MutexLock lock(mutex_);
  Clear();
  sink_ = std::move(sink);
}

FrameWriter::Outcome FrameWriter::Write(std::vector<Bytes> pieces) {
  std::size_t size = 0;
  for (const Bytes& piece : pieces) size += piece.size();
  if (size > max_frame_bytes_) return Outcome::kDropped;

  const MutexLock lock(mutex_);
  const bool was_stalled = !queue_.empty();
  if (!sink_ || (was_stalled && unsent_ + overhead_ >= max_queue_bytes_)) return Outcome::kDropped;
  queue_.push_back({static_cast<FrameLength>(size), std::move(pieces)});
  unsent_ += sizeof(FrameLength) + size;
  overhead_ += queue_.back().overhead();

  bool has_room = !was_stalled;
  while (has_room && !queue_.empty()) has_room = WriteSome(std::numeric_limits<std::size_t>::max());
  backlog_.store(unsent_, std::memory_order_relaxed);
  if (!sink_) return Outcome::kDropped;
  return was_stalled || queue_.empty() ? Outcome::kTaken : Outcome::kStalled;
}

bool FrameWriter::Resume() {
  const MutexLock lock(mutex_);
  if (!queue_.empty()) WriteSome(kMaxResumeBytes);
  backlog_.store(unsent_, std::memory_order_relaxed);
  return !queue_.empty();
}

bool FrameWriter::WriteSome(std::size_t max_bytes) {
  std::array<iovec, IOV_MAX> parts;
  std::size_t count = 0;
  std::size_t offered = 0;
  std::size_t index = part_;
  std::size_t offset = offset_;
  for (auto frame = queue_.begin();
       frame != queue_.end() && count < parts.size() && offered < max_bytes;) {
    const std::string_view part =
        frame->part(index).substr(std::exchange(offset, 0), max_bytes - offered);
    if (!part.empty()) parts[count++] = {const_cast<char*>(part.data()), part.size()};
    offered += part.size();
    if (++index == frame->part_count()) {
      ++frame;
      index = 0;
    }
  }

  const std::optional<std::size_t> taken = sink_(std::span(parts.data(), count));
  if (!taken.has_value()) {
    Clear();
    return false;
  }
  SYNOD_CHECK(*taken <= offered);
  Advance(*taken);
  return *taken == offered;
}

void FrameWriter::Advance(std::size_t bytes) {
  unsent_ -= bytes;
  offset_ += bytes;
  while (!queue_.empty() && offset_ >= queue_.front().part(part_).size()) {
    offset_ -= queue_.front().part(part_).size();
    if (++part_ == queue_.front().part_count()) {
      overhead_ -= queue_.front().overhead();
      queue_.pop_front();
      part_ = 0;
    }
  }
  SYNOD_CHECK(!queue_.empty() || (unsent_ == 0 && overhead_ == 0));
}

void FrameWriter::Clear() {
  sink_ = nullptr;
  queue_.clear();
  part_ = offset_ = unsent_ = overhead_ = 0;
  backlog_.store(0, std::memory_order_relaxed);
}

}  // namespace synod
