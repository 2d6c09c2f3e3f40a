#include "snapshot_format.h"

#include <optional>
#include <string>
#include <string_view>

#include "synod/plugins/leveldb.h"

namespace synod::ldb {
namespace {

constexpr std::string_view kSnapshotPart = "entries";
constexpr std::string_view kWholeNames = "\1\x08";
constexpr std::string_view kShortNames = "\1\x07";
constexpr std::size_t kLengthBytes = 4;
constexpr std::uint64_t kMaxChunkBytes = kMaxRowBytes + 2 * kBatchBytes;

Status BadSnapshot(const std::string& why) {
  return {StatusCode::kInvalidArgument, "the snapshot " + why};
}

void PutField(std::string& out, std::string_view field) {
  for (std::size_t i = 0; i < kLengthBytes; ++i) out += static_cast<char>(field.size() >> (8 * i));
  out += field;
}

std::optional<std::string_view> TakeField(std::string_view& in) {
  if (in.size() < kLengthBytes) return std::nullopt;
  std::size_t length = 0;
  for (std::size_t i = 0; i < kLengthBytes; ++i) {
    length |= std::size_t{static_cast<unsigned char>(in[i])} << (8 * i);
  }
  if (in.size() - kLengthBytes < length) return std::nullopt;
  const std::string_view field = in.substr(kLengthBytes, length);
  in.remove_prefix(kLengthBytes + length);
  return field;
}

Result<std::string> ReadExactly(SnapshotReader& in, std::uint64_t& offset, std::size_t size) {
  Result<std::string> bytes = in.Read(kSnapshotPart, offset, size);
  if (bytes.ok() && bytes.value().size() != size) return BadSnapshot("is cut short");
  offset += size;
  return bytes;
}

}  // namespace

Status WriteChunk(const Rows& rows, std::size_t prefix_bytes, SnapshotWriter& out) {
  std::string chunk(kNumberBytes, '\0');
  chunk += kWholeNames;
  for (const auto& [key, value] : rows) {
    PutField(chunk, std::string_view(key).substr(prefix_bytes));
    PutField(chunk, value);
  }
  chunk.replace(0, kNumberBytes, EncodeNumber(chunk.size() - kNumberBytes));
  return out.Append(kSnapshotPart, chunk);
}

Result<Rows> ReadChunk(SnapshotReader& in, std::uint64_t& offset) {
  const Result<std::string> length = ReadExactly(in, offset, kNumberBytes);
  if (!length.ok()) return length.status();
  const std::uint64_t size = DecodeNumber(length.value());
  if (size > kMaxChunkBytes) return BadSnapshot("has a chunk that is too long");
  const Result<std::string> chunk = ReadExactly(in, offset, size);
  if (!chunk.ok()) return chunk.status();
  std::string_view rest = chunk.value();
  const std::string_view header = rest.substr(0, kWholeNames.size());
  if (header != kWholeNames && header != kShortNames) {
    return Status(StatusCode::kUnsupported, "the snapshot is of a later release, or is not ours");
  }
  Rows rows;
  for (rest.remove_prefix(header.size()); !rest.empty();) {
    const std::optional<std::string_view> name = TakeField(rest);
    const std::optional<std::string_view> value = TakeField(rest);
    if (!name || !value) return BadSnapshot("has a row that is cut short");
    rows.emplace_back(std::string(header == kShortNames ? "d" : "").append(*name), *value);
  }
  return rows;
}

}  // namespace synod::ldb
