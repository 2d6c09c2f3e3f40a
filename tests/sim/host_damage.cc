// Damage to a host's synced files.
#include <algorithm>
#include <string>
#include <vector>

#include "base/coding.h"
#include "sim/host.h"
#include "storage/format.h"

namespace synod::sim {
namespace {

std::vector<std::string> NamesIn(FileSystem& files, const std::string& directory) {
  Result<std::vector<std::string>> names = files.List(directory);
  return names.ok() ? std::move(names).value() : std::vector<std::string>();
}

// The writes that the next one calls synced. Damage to any other could pass for a torn tail.
std::vector<storage::Place> SealedWrites(std::uint64_t segment, std::string_view bytes) {
  using storage::WriteHeader;
  std::vector<storage::Place> writes;
  for (std::uint64_t offset = 0; offset < bytes.size();) {
    const std::uint64_t length = Decoder(bytes.substr(offset)).Fixed<WriteHeader>().length;
    if (length > bytes.size()) break;
    const std::uint64_t end = offset + storage::WriteSize(length);
    if (end >= bytes.size()) break;
    const auto next = Decoder(bytes.substr(end)).Fixed<WriteHeader>();
    if (next.synced != storage::LogPosition{segment, end}) break;
    if (length > 0) writes.push_back({{segment, offset}, sizeof(WriteHeader) + length});
    offset = end;
  }
  return writes;
}

}  // namespace

bool Host::DamageLog() {
  std::vector<std::pair<std::string, storage::Place>> places;
  for (const std::string& name : NamesIn(*files_, "data")) {
    if (!name.ends_with(".segment")) continue;
    const std::string path = "data/" + name;
    for (const storage::Place& place : SealedWrites(std::stoull(name), files_->Contents(path))) {
      places.emplace_back(path, place);
    }
  }
  if (places.empty()) return false;
  const auto [path, place] = world_.random().OneOf(places);
  FlipBit(path, place.start.offset, place.size);
  world_.Count("fault: bit flipped in the log");
  return true;
}

bool Host::DamageValue(std::string_view value) {
  for (const std::string& name : NamesIn(*files_, "data")) {
    if (!name.ends_with(".segment")) continue;
    const std::size_t offset = files_->Contents("data/" + name).find(value);
    if (offset == std::string::npos) continue;
    FlipBit("data/" + name, offset, value.size());
    return true;
  }
  return false;
}

bool Host::DamageCheckpoint(std::string_view file_suffix) {
  std::vector<std::string> paths;
  for (const std::string& checkpoint : NamesIn(*files_, "data/checkpoints")) {
    const std::string directory = "data/checkpoints/" + checkpoint;
    for (const std::string& name : NamesIn(*files_, directory)) {
      const std::string path = Text(directory, "/", name);
      if (name.ends_with(file_suffix) && !files_->Contents(path).empty()) paths.push_back(path);
    }
  }
  if (paths.empty()) return false;
  const std::string path = world_.random().OneOf(paths);
  FlipBit(path, 0, files_->Contents(path).size());
  world_.Count("fault: bit flipped in a checkpoint");
  return true;
}

void Host::FlipBit(const std::string& path, std::uint64_t from, std::uint64_t size) {
  std::string bytes = files_->Contents(path);
  const std::uint64_t offset = from + world_.random().Below(size);
  bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << world_.random().Below(8)));
  files_->SetContents(path, bytes);
  world_.Print("node ", id_, " has a bit flipped in ", path, " at ", offset);
  checker_.OnDamage(id_);
}

std::vector<std::string> Host::SetAside() {
  std::vector<std::string> paths;
  for (const std::string& name : NamesIn(*files_, "data")) {
    if (name.starts_with("damaged-")) paths.push_back("data/" + name);
  }
  return paths;
}

// After a start that has succeeded.
void Host::NoteSetAside() {
  const std::size_t count = SetAside().size();
  if (count <= set_aside_) return;
  set_aside_ = count;
  checker_.Require(damaged(), "node ", id_, " has set aside a log that was sound");
  world_.Count("damaged log set aside");
  checker_.OnWipe(id_);
}

bool Host::HasFoundDamage() const {
  if (!damaged() || !running()) return false;
  const NodeStatus status = StatusOfNode();
  return status.disk.code() == StatusCode::kCorruption || status.restart_heals;
}

}  // namespace synod::sim
