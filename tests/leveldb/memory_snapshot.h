#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "synod/snapshot.h"

namespace synod::test {

// A snapshot of one part, which must be streamed.
class MemorySnapshot final : public SnapshotWriter, public SnapshotReader {
 public:
  Status Append(std::string_view /*name*/, std::string_view more) override {
    bytes += more;
    largest_piece = std::max(largest_piece, more.size());
    return Status::Ok();
  }
  Result<std::string> Read(std::string_view /*name*/, std::uint64_t offset,
                           std::size_t size) override {
    largest_piece = std::max(largest_piece, size);
    return bytes.substr(offset, size);
  }
  Position position() const override { return at; }

  std::vector<std::string> Names() const override { return {"entries"}; }
  Status AddFile(std::string_view, const std::string&) override { return NotStreaming(); }
  Result<std::string> ReadAll(std::string_view) override { return NotStreaming(); }
  Status SaveAs(std::string_view, const std::string&) override { return NotStreaming(); }

  std::string bytes;
  Position at;
  std::size_t largest_piece = 0;

 private:
  static Status NotStreaming() { return {StatusCode::kUnsupported, "the store must stream"}; }
};

}  // namespace synod::test
