#include "chaos/damage.h"

#include <algorithm>
#include <cstring>
#include <sstream>
#include <string_view>
#include <system_error>

namespace synod::chaos {
namespace {

namespace fs = std::filesystem;

// From docs/log-format.md.
constexpr std::uint64_t kBlockBytes = 4096;
constexpr std::uint64_t kHeaderBytes = 32;  // Of a write, and of a record.
constexpr char kEntryKind = 1;

constexpr int kWholeWrites = -1;
constexpr std::size_t kRecent = 40;  // Most older records have been trimmed, and matter no more.

// Sorted. The node may add and remove files meanwhile.
std::vector<fs::path> FilesIn(const fs::path& directory, std::string_view prefix = "") {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) files.push_back(entry->path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

// Zero beyond the end.
std::uint64_t NumberAt(const std::string& bytes, std::uint64_t offset, std::size_t size) {
  std::uint64_t number = 0;
  if (offset + size <= bytes.size()) std::memcpy(&number, &bytes[offset], size);
  return number;
}

// Where the next write starts, or 0 if none says that the one at `offset` was synced. What a reused
// file still holds names an older segment.
std::uint64_t SuccessorOf(const std::string& segment, std::uint64_t sequence,
                          std::uint64_t offset) {
  const std::uint64_t length = NumberAt(segment, offset + 8, 8);
  if (length > segment.size()) return 0;
  const std::uint64_t next =
      (offset + kHeaderBytes + length + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  const bool follows =
      NumberAt(segment, next + 16, 8) == sequence && NumberAt(segment, next + 24, 8) == next;
  return follows ? next : 0;
}

}  // namespace

std::vector<Damage::Extent> Damage::ReadLog(const fs::path& data, int group) {
  std::vector<Extent> found;
  for (const fs::path& file : FilesIn(data)) {
    if (file.extension() != ".segment") continue;
    const std::uint64_t sequence = std::stoull(file.stem());
    std::ostringstream stream;
    stream << std::ifstream(file, std::ios::binary).rdbuf();
    const std::string bytes = stream.str();
    for (std::uint64_t write = 0, next = 0; (next = SuccessorOf(bytes, sequence, write)) != 0;
         write = next) {
      const std::uint64_t end = write + kHeaderBytes + NumberAt(bytes, write + 8, 8);
      if (group == kWholeWrites) {
        found.push_back({file, write, end - write});
        continue;
      }
      for (std::uint64_t record = write + kHeaderBytes; record < end;) {
        const std::uint64_t value = record + kHeaderBytes + NumberAt(bytes, record + 28, 2);
        const std::uint64_t size = NumberAt(bytes, record + 24, 4);
        if (NumberAt(bytes, record + 30, 1) == kEntryKind && size > 0 && value + size <= end &&
            NumberAt(bytes, record + 8, 8) == static_cast<std::uint64_t>(group)) {
          found.push_back({file, value, size});
        }
        record = value + size;
      }
    }
  }
  if (found.size() > kRecent) found.erase(found.begin(), found.end() - kRecent);
  return found;
}

std::vector<Damage::Extent> Damage::Whole(const std::vector<fs::path>& files) {
  std::vector<Extent> extents;
  for (const fs::path& file : files) {
    std::error_code error;
    const std::uint64_t size = fs::file_size(file, error);
    if (!error && size > 0) extents.push_back({file, 0, size});
  }
  return extents;
}

bool Damage::Bit::Flip() {
  const int byte = file.seekg(offset).get();
  return file && file.seekp(offset).put(static_cast<char>(byte ^ mask)).flush();
}

std::string Damage::FlipOneOf(const std::vector<Extent>& extents, std::vector<Bit>* flipped) {
  if (extents.empty()) return "";
  const Extent& extent = extents[random_() % extents.size()];
  Bit bit{std::fstream(extent.file, std::ios::in | std::ios::out | std::ios::binary),
          static_cast<std::streamoff>(extent.offset + random_() % extent.size), 1 << random_() % 8};
  if (!bit.Flip()) return "";
  std::string place = (extent.file.parent_path().filename() / extent.file.filename()).string() +
                      " at " + std::to_string(bit.offset);
  if (flipped != nullptr) flipped->push_back(std::move(bit));
  return place;
}

std::string Damage::FlipLog(const fs::path& data) { return FlipOneOf(ReadLog(data, kWholeWrites)); }

std::string Damage::FlipValue(const fs::path& data, int group) {
  return FlipOneOf(ReadLog(data, group));
}

std::string Damage::FlipManifest(const fs::path& data) {
  return FlipOneOf(Whole({data / "synod.manifest", data / "synod.manifest.copy"}));
}

std::string Damage::FlipCheckpoint(const fs::path& data, int group) {
  std::vector<fs::path> files;
  for (const fs::path& checkpoint : FilesIn(data / "checkpoints", std::to_string(group) + '-')) {
    for (const fs::path& file : FilesIn(checkpoint)) files.push_back(file);
  }
  return FlipOneOf(Whole(files));
}

std::string Damage::FlipDatabase(const fs::path& data) {
  return FlipOneOf(Whole(FilesIn(data / "kv")), &in_databases_);
}

void Damage::MendDatabases() {
  for (Bit& bit : in_databases_) bit.Flip();
  in_databases_.clear();
}

}  // namespace synod::chaos
