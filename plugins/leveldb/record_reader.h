// LevelDB's write-ahead files and manifests are sequences of records. It has no public reader.
//
// A record is cut into fragments so that none crosses a multiple of 32 KiB. A fragment has a masked
// CRC-32C (4 bytes) of its kind and contents, their length (2), its kind (1), and the contents.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace synod::ldb {

// Reads numbers and strings as LevelDB writes them. Past the end it gives zeros, and is not ok().
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(std::uint64_t size);
  std::string_view String() { return Bytes(Varint()); }
  std::uint64_t Fixed(std::size_t size);  // Little-endian.
  std::uint64_t Varint();

  bool ok() const { return ok_; }
  bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

class RecordReader {
 public:
  static constexpr std::size_t kHeaderBytes = 7;

  explicit RecordReader(std::string_view file, std::size_t start = 0) : file_(file), end_(start) {}

  // Nothing at the end of the file, or at a record that is not whole and sound.
  std::optional<std::string> Next();

  // Of the last record that was returned.
  std::size_t end() const { return end_; }

 private:
  const std::string_view file_;
  std::size_t end_;
};

}  // namespace synod::ldb
