#include "storage/segments/segment_writer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod::storage {
namespace {

constexpr std::size_t kZeroStrideBytes = std::size_t{1} << 20;

}  // namespace

void SegmentWriter::Start(NewSegment segment, LogPosition end) {
  SYNOD_CHECK(segment.file != nullptr);
  current_ = std::move(segment);
  offset_ = 0;
  written_ = current_.written;
  ends_.end = end;
  ends_.previous = end;
}

void SegmentWriter::Stop() {
  current_ = {};
  next_ = {};
}

Result<Written> SegmentWriter::Write(std::span<const Record> records) {
  SYNOD_CHECK(current_.file != nullptr && offset_ % kBlockBytes == 0);
  if (offset_ >= current_.size && next_.file) {
    SYNOD_RETURN_IF_ERROR(ForceSync());
    Start(std::exchange(next_, {}), ends_.end);
  }
  if (records.empty()) buffer_.Shrink();

  const Time start = environment_.clock.Now();
  const LogPosition at{current_.sequence, offset_};
  const Record* const summary = summary_ ? &*summary_ : nullptr;
  const std::uint64_t summary_bytes = summary != nullptr ? EncodedSize({summary, 1}) : 0;
  Written write = DescribeWrite(at, ends_.end, summary_bytes, records);
  const std::size_t size = write.bytes;
  const std::span<char> bytes = buffer_.Get(size + ZerosAfter(size));
  EncodeWrite(salt_, at, ends_.end, records, bytes.first(size), summary);
  std::ranges::fill(bytes.subspan(size), 0);
  watch_.Begin(start);
  const Status status = WriteAndSync({bytes.data(), bytes.size()});
  watch_.End();
  WarnIfSlow(start, bytes.size());
  SYNOD_RETURN_IF_ERROR(status);

  written_ = std::max(written_, offset_ + bytes.size());
  offset_ += size;
  ends_.last_write = {at, size};
  ends_.end = ends_.last_write.end();
  Follow(write);
  return write;
}

// The first write to an allocated block changes the file's metadata, which doubles the cost of its
// sync. So a small write pays that once for the 32 or more that will follow it. For a larger one
// the zeros would cost as much as they save, and double what the disk is given.
std::size_t SegmentWriter::ZerosAfter(std::size_t size) const {
  const std::uint64_t end = offset_ + size;
  const std::uint64_t stride = std::min<std::uint64_t>(kZeroStrideBytes, current_.size / 64);
  if (end <= written_ || end >= current_.size || size > stride / 32) return 0;
  return std::min(RoundUpToBlocks(stride), current_.size - offset_) - size;
}

Status SegmentWriter::ForceSync() {
  return options_.unsafe_disable_sync ? current_.file->Sync() : Status::Ok();
}

Status SegmentWriter::WriteAndSync(std::string_view bytes) {
  SYNOD_RETURN_IF_ERROR(current_.file->WriteAt(offset_, bytes));
  return options_.unsafe_disable_sync ? Status::Ok() : current_.file->Sync();
}

void SegmentWriter::WarnIfSlow(Time start, std::size_t bytes) {
  const Time now = environment_.clock.Now();
  if (!watch_.TakeWarning(start, now)) return;
  environment_.reporter.Warning("slow disk: writing and syncing ", bytes, " bytes in ",
                                options_.directory, " took ", Milliseconds(now - start), " ms");
}

}  // namespace synod::storage
