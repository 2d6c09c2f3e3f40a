// A snapshot in memory.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "synod/snapshot.h"

namespace synod::test {

class Parts final : public SnapshotWriter, public SnapshotReader {
 public:
  Parts() = default;
  explicit Parts(Snapshot snapshot) { written = snapshot.WriteTo(*this); }

  Status Append(std::string_view name, std::string_view more) override {
    bytes[std::string(name)] += more;
    return Status::Ok();
  }
  Result<std::string> ReadAll(std::string_view name) override {
    return Read(name, 0, std::string::npos);
  }
  Result<std::string> Read(std::string_view name, std::uint64_t offset, std::size_t size) override {
    const std::string& part = bytes[std::string(name)];
    return offset < part.size() ? part.substr(offset, size) : std::string();
  }

  Position position() const override { return {}; }
  std::vector<std::string> Names() const override { return {}; }
  Status AddFile(std::string_view, const std::string&) override { return NoFiles(); }
  Status SaveAs(std::string_view, const std::string&) override { return NoFiles(); }

  std::map<std::string, std::string> bytes;
  Status written;

 private:
  static Status NoFiles() { return {StatusCode::kUnsupported, "no files"}; }
};

}  // namespace synod::test
