#include "network/frame_reader.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {

FrameReader::FrameReader(std::size_t max_frame_bytes)
    : max_frame_bytes_(max_frame_bytes),
      staging_(std::make_unique_for_overwrite<char[]>(kStagingBytes)) {}

std::array<std::span<char>, 2> FrameReader::Space() {
  SYNOD_CHECK(staged_.empty());
  const std::span<char> staging(staging_.get(), kStagingBytes);
  if (!body_) return {staging, {}};
  const std::span<char> missing(body_.get() + body_filled_, length_ - body_filled_);
  if (missing.size() > kMaxReadBytes) return {missing.first(kMaxReadBytes), {}};
  return {missing, staging};
}

void FrameReader::Commit(std::size_t size) {
  const std::size_t in_place = body_ ? std::min(size, length_ - body_filled_) : 0;
  SYNOD_CHECK(size - in_place <= kStagingBytes);
  body_filled_ += in_place;
  staged_ = {staging_.get(), size - in_place};
}

Result<std::optional<Bytes>> FrameReader::Next() {
  if (!body_) {
    if (!Fill(reinterpret_cast<char*>(&length_), length_filled_, sizeof length_)) {
      return std::nullopt;
    }
    if (length_ > max_frame_bytes_) {
      return Error(StatusCode::kValueTooLarge, "it announced a frame of ", length_,
                   " bytes, and the limit is ", max_frame_bytes_);
    }
    try {
      body_ = std::make_shared_for_overwrite<char[]>(std::max<std::size_t>(length_, 1));
    } catch (const std::bad_alloc&) {
      return Error(StatusCode::kOverBudget, "there is no memory for a frame of ", length_,
                   " bytes");
    }
  }
  if (!Fill(body_.get(), body_filled_, length_)) return std::nullopt;
  length_filled_ = 0;
  body_filled_ = 0;
  const std::string_view frame(body_.get(), length_);
  return Bytes(std::exchange(body_, nullptr), frame);
}

bool FrameReader::Fill(char* to, std::size_t& filled, std::size_t size) {
  const std::size_t copied = staged_.copy(to + filled, size - filled);
  staged_.remove_prefix(copied);
  filled += copied;
  return filled == size;
}

}  // namespace synod
