// ZooKeeper's numbers and its big-endian encoding, which the log and the snapshots use too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace coordinator {

using Zxid = std::int64_t;
using SessionId = std::int64_t;

constexpr std::size_t kMaxFrameBytes = 0xfffff;
constexpr std::size_t kPasswordBytes = 16;
constexpr std::int32_t kAnyVersion = -1;
constexpr std::int32_t kEventXid = -1;

enum class OpCode : std::int32_t {
  kCloseSession = -11,
  kCreate = 1,
  kDelete = 2,
  kExists = 3,
  kGetData = 4,
  kSetData = 5,
  kGetAcl = 6,
  kSetAcl = 7,
  kGetChildren = 8,
  kSync = 9,
  kPing = 11,
  kGetChildren2 = 12,
  kCheck = 13,
  kMulti = 14,
  kCreate2 = 15,
  kReconfig = 16,
  kCheckWatches = 17,
  kRemoveWatches = 18,
  kCreateContainer = 19,
  kCreateTtl = 21,
  kMultiRead = 22,
  kAuth = 100,
  kSetWatches = 101,
  kSasl = 102,
  kGetEphemerals = 103,
  kGetAllChildrenNumber = 104,
  kSetWatches2 = 105,
  kAddWatch = 106,
  kWhoAmI = 107,
};

enum class Error : std::int32_t {
  kOk = 0,
  kNotTried = -2,  // Follows the operation that failed a multi.
  kConnectionLoss = -4,
  kUnimplemented = -6,
  kBadArguments = -8,
  kNoNode = -101,
  kNoAuth = -102,
  kBadVersion = -103,
  kEphemeralParent = -108,
  kNodeExists = -110,
  kNotEmpty = -111,
  kSessionExpired = -112,
  kInvalidAcl = -114,
  kAuthFailed = -115,
  kSessionMoved = -118,
  kNoWatcher = -121,
};

enum class EventType : std::int32_t { kCreated = 1, kDeleted, kDataChanged, kChildrenChanged };

// Reads from bytes that it does not own. After a fault it gives zeros and empty strings.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  std::string_view rest() const { return rest_; }
  void Fail() { ok_ = false, rest_ = {}; }

  std::string_view Take(std::size_t size) {
    if (size > rest_.size()) Fail();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::uint8_t Byte() { return static_cast<std::uint8_t>(Unsigned(1)); }
  bool Bool() { return Byte() != 0; }
  std::int32_t Int() { return static_cast<std::int32_t>(Unsigned(4)); }
  std::int64_t Long() { return static_cast<std::int64_t>(Unsigned(8)); }

  // Null and empty are different data, but the same string.
  std::optional<std::string_view> Buffer() {
    const std::int32_t size = Int();
    if (size == -1) return std::nullopt;
    return Take(static_cast<std::uint32_t>(size));
  }
  std::string_view String() { return Buffer().value_or(std::string_view()); }

  // The length of a vector whose items take at least `item_bytes`. It fails if they cannot fit.
  std::size_t Count(std::size_t item_bytes) {
    const std::int32_t count = Int();
    if (count == -1) return 0;
    if (static_cast<std::uint32_t>(count) > rest_.size() / item_bytes) Fail();
    return ok_ ? static_cast<std::size_t>(count) : 0;
  }

 private:
  std::uint64_t Unsigned(std::size_t size) {
    std::uint64_t value = 0;
    for (const char byte : Take(size)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }

  std::string_view rest_;
  bool ok_ = true;
};

// Appends to a string that it does not own.
class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  Writer& Raw(std::string_view bytes) { return out_.append(bytes), *this; }
  Writer& Byte(std::uint8_t value) { return Unsigned<1>(value); }
  Writer& Bool(bool value) { return Byte(value ? 1 : 0); }
  Writer& Int(auto value) { return Unsigned<4>(static_cast<std::uint32_t>(value)); }
  Writer& Long(std::int64_t value) { return Unsigned<8>(static_cast<std::uint64_t>(value)); }
  Writer& String(std::string_view bytes) { return Int(bytes.size()).Raw(bytes); }
  Writer& Buffer(const std::string* bytes) { return bytes != nullptr ? String(*bytes) : Int(-1); }

 private:
  template <std::size_t Size>
  Writer& Unsigned(std::uint64_t value) {
    char bytes[Size];
    for (std::size_t i = Size; i-- > 0; value >>= 8) bytes[i] = static_cast<char>(value);
    return Raw({bytes, Size});
  }

  std::string& out_;
};

}  // namespace coordinator
