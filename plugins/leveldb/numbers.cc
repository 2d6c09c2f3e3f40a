#include "synod/plugins/leveldb.h"

namespace synod {

std::string EncodeNumber(std::uint64_t number) {
  std::string bytes;
  for (std::size_t i = kNumberBytes; i-- > 0;) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

std::uint64_t DecodeNumber(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes.substr(0, kNumberBytes)) {
    number = number << 8 | static_cast<unsigned char>(byte);
  }
  return number;
}

}  // namespace synod
