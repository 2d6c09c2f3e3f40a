// Little-endian numbers and varints, for the formats on the hot path.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

namespace synod {

static_assert(std::endian::native == std::endian::little, "Synod's formats are little-endian");

// A number, or a struct of numbers without padding: its bytes in memory are its format.
template <typename T>
concept Packed = std::has_unique_object_representations_v<T>;

template <Packed T>
std::string_view RawBytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <Packed T>
void PutFixed(std::string& out, const T& value) {
  out += RawBytes(value);
}

inline constexpr std::size_t kMaxVarintBytes = 10;

// These three return the end of what they have written.
template <Packed T>
char* WriteFixed(char* out, const T& value) {
  return out + RawBytes(value).copy(out, sizeof value);
}

inline char* WriteVarint(char* out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

char* WriteVarints(char* out, auto... values) {
  ((out = WriteVarint(out, values)), ...);
  return out;
}

inline void PutVarint(std::string& out, std::uint64_t value) {
  std::array<char, kMaxVarintBytes> bytes;
  out.append(bytes.data(), WriteVarint(bytes.data(), value) - bytes.data());
}

// Reads untrusted bytes. A read past the end yields zeros, and ok() is false from then on.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  bool finished() const { return ok_ && rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view Take(std::uint64_t size) {
    if (size > rest_.size()) {
      Fail();
      return {};
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <Packed T>
  T Fixed() {
    T value{};
    const std::string_view bytes = Take(sizeof value);
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  std::uint64_t Varint() {
    if (rest_.empty() || static_cast<std::uint8_t>(rest_.front()) >= 0x80) return LongVarint();
    const auto value = static_cast<std::uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return value;
  }

  // For bytes that could be read, but that no encoder writes.
  void Fail() {
    ok_ = false;
    rest_ = {};
  }

 private:
  std::uint64_t LongVarint() {
    std::uint64_t value = 0;
    const std::size_t most = std::min(rest_.size(), kMaxVarintBytes);
    for (std::size_t i = 0; i < most; ++i) {
      const auto byte = static_cast<std::uint8_t>(rest_[i]);
      value |= std::uint64_t{byte & 0x7fU} << 7 * i;
      if (byte >= 0x80) continue;
      rest_.remove_prefix(i + 1);
      return value;
    }
    Fail();
    return 0;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace synod
