#include "kv/record.h"

#include <cstddef>

namespace kv {
namespace {

constexpr char kVersion = 1;
constexpr std::size_t kHeaderBytes = 2;
constexpr std::size_t kLengthBytes = 4;

synod::Status CutShort() { return {synod::StatusCode::kInvalidArgument, "a record is cut short"}; }

}  // namespace

std::string Encode(const Record& record) {
  std::size_t size = kHeaderBytes;
  for (const std::string_view field : record.fields) size += kLengthBytes + field.size();
  std::string bytes{kVersion, static_cast<char>(record.kind)};
  bytes.reserve(size);
  for (const std::string_view field : record.fields) {
    for (std::size_t i = 0; i < kLengthBytes; ++i)
      bytes += static_cast<char>(field.size() >> (8 * i));
    bytes += field;
  }
  return bytes;
}

synod::Result<Record> Decode(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes) return CutShort();
  if (bytes[0] != kVersion) {
    return synod::Status(synod::StatusCode::kUnsupported,
                         "a record has version " +
                             std::to_string(static_cast<unsigned char>(bytes[0])) +
                             ", which needs a newer synod-kv");
  }
  Record record{static_cast<Kind>(bytes[1]), {}};
  bytes.remove_prefix(kHeaderBytes);
  while (!bytes.empty()) {
    if (bytes.size() < kLengthBytes) return CutShort();
    std::size_t length = 0;
    for (std::size_t i = 0; i < kLengthBytes; ++i) {
      length |= std::size_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
    }
    if (bytes.size() - kLengthBytes < length) return CutShort();
    record.fields.push_back(bytes.substr(kLengthBytes, length));
    bytes.remove_prefix(kLengthBytes + length);
  }
  return record;
}

synod::Status Unreadable(const std::string& what) {
  return {synod::StatusCode::kInvalidArgument, what + " is malformed, or of a newer synod-kv"};
}

std::vector<std::string_view> KeysOf(const Record& command) {
  const auto& [kind, fields] = command;
  if (kind == Kind::kDel || fields.empty()) return fields;
  if (kind != Kind::kMset && kind != Kind::kMsetNx) return {fields.front()};
  std::vector<std::string_view> keys;
  for (std::size_t i = 0; i < fields.size(); i += 2) keys.push_back(fields[i]);
  return keys;
}

}  // namespace kv
