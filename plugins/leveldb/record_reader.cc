#include "record_reader.h"

#include <algorithm>
#include <array>
#include <bit>

namespace synod::ldb {
namespace {

constexpr std::size_t kRecordBlockBytes = 32768;

enum FragmentKind : std::uint8_t { kWholeRecord = 1, kFirstPart, kMiddlePart, kLastPart };

constexpr std::array<std::uint32_t, 256> kCrcOfByte = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * 0x82f63b78U);
    table[byte] = crc;
  }
  return table;
}();

// LevelDB does not export its own, and no other library of the project has CRC-32C.
std::uint32_t MaskedCrc(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc = kCrcOfByte[(crc ^ static_cast<std::uint8_t>(byte)) % 256] ^ (crc >> 8);
  }
  return std::rotr(~crc, 15) + 0xa282ead8U;
}

}  // namespace

std::string_view FieldReader::Bytes(std::uint64_t size) {
  ok_ = ok_ && size <= rest_.size();
  const std::string_view bytes = ok_ ? rest_.substr(0, size) : std::string_view();
  rest_.remove_prefix(ok_ ? size : rest_.size());
  return bytes;
}

std::uint64_t FieldReader::Fixed(std::size_t size) {
  const std::string_view bytes = Bytes(size);
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    number |= std::uint64_t{static_cast<std::uint8_t>(bytes[i])} << (8 * i);
  }
  return number;
}

std::uint64_t FieldReader::Varint() {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = Fixed(1);
    number |= byte % 128 << shift;
    if (byte < 128) return number;
  }
  ok_ = false;
  return 0;
}

std::optional<std::string> RecordReader::Next() {
  std::string record;
  std::size_t at = end_;
  for (bool first = true;; first = false) {
    const std::size_t left_in_block = kRecordBlockBytes - at % kRecordBlockBytes;
    if (left_in_block < kHeaderBytes) at += left_in_block;
    FieldReader fragment(file_.substr(std::min(at, file_.size())));
    const std::uint64_t crc = fragment.Fixed(4);
    const std::uint64_t size = fragment.Fixed(2);
    if (at % kRecordBlockBytes + kHeaderBytes + size > kRecordBlockBytes) return std::nullopt;
    const std::string_view checked = fragment.Bytes(1 + size);
    if (!fragment.ok() || MaskedCrc(checked) != crc) return std::nullopt;
    const bool last = checked[0] == (first ? kWholeRecord : kLastPart);
    if (!last && checked[0] != (first ? kFirstPart : kMiddlePart)) return std::nullopt;
    record.append(checked.substr(1));
    at += kHeaderBytes + size;
    if (last) break;
  }
  end_ = at;
  return record;
}

}  // namespace synod::ldb
