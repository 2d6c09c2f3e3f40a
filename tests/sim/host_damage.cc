// Damage to a host's synced files.
#include "sim/host.h"
#include "storage/file_names.h"

namespace synod::sim {

void Host::FlipBit(const std::string& path, std::uint64_t from, std::uint64_t size) {
  std::string bytes = files_->Contents(path);
  const std::uint64_t offset = from + world_.random().Below(size);
  bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << world_.random().Below(8)));
  files_->SetContents(path, bytes);
  world_.Print("node ", id_, " has a bit flipped in ", path, " at ", offset);
}

bool Host::DamageValue(std::string_view value) {
  for (const GroupId group : checker_.groups()) checker_.AllowRebuild(id_, group);
  for (const std::string& name : files_->Names("data")) {
    if (!name.ends_with(".segment")) continue;
    const std::size_t offset = files_->Contents("data/" + name).rfind(value);
    if (offset == std::string::npos) continue;
    FlipBit("data/" + name, offset, value.size());
    return true;
  }
  return false;
}

std::optional<GroupId> Host::DamageCheckpoint(std::string_view file_suffix) {
  std::vector<std::pair<GroupId, std::string>> paths;
  for (const std::string& checkpoint : files_->Names("data/checkpoints")) {
    const std::string directory = "data/checkpoints/" + checkpoint;
    for (const std::string& name : files_->Names(directory)) {
      const std::string path = Text(directory, "/", name);
      if (!name.ends_with(file_suffix) || files_->Contents(path).empty()) continue;
      paths.emplace_back(GroupId{std::stoull(checkpoint)}, path);
    }
  }
  if (paths.empty()) return std::nullopt;
  const auto [group, path] = world_.random().OneOf(paths);
  if (world_.random().Chance(0.2)) {
    world_.Print("node ", id_, " loses ", path);
    files_->Erase(path);
  } else {
    FlipBit(path, 0, files_->Contents(path).size());
  }
  checker_.OnStateDamage(id_, group);
  world_.Count("fault: checkpoint damaged");
  return group;
}

namespace {

// Those that hold something, without the scratch files beside them.
std::vector<std::string> MachineFiles(const test::SimFileSystem& files) {
  std::vector<std::string> names = files.Names(kMachineDirectory);
  std::erase_if(names, [&](const std::string& name) {
    return name.find('.') != std::string::npos ||
           files.Contents(Text(kMachineDirectory, "/", name)).empty();
  });
  return names;
}

}  // namespace

// A running machine would write over the damage, so it is told to find it.
std::optional<GroupId> Host::HarmMachine(Harm harm) {
  const std::vector<std::string> names = MachineFiles(*files_);
  if (names.empty() || own_machine_file_) return std::nullopt;
  const std::string name = world_.random().OneOf(names);
  const std::string path = Text(kMachineDirectory, "/", name);
  if (harm == Harm::kLost && !up()) {
    world_.Print("node ", id_, " loses ", path);
    files_->Erase(path);
  } else {
    FlipBit(path, 0, files_->Contents(path).size());
    if (up()) deeds_.rotten.insert(path);
  }
  const GroupId group{std::stoull(name)};
  checker_.OnStateDamage(id_, group);
  world_.Count("fault: on-disk machine harmed");
  return group;
}

void Host::RuinLog() {
  for (const std::string_view name : {storage::kManifestName, storage::kManifestCopyName}) {
    if (files_->Exists(Text("data/", name))) FlipBit(Text("data/", name), 8, 8);
  }
  checker_.OnDamage(id_);
}

void Host::RemoveDataDirectory() {
  world_.Print("node ", id_, " loses its data directory");
  files_->Erase("data");
  directory_removed_ = true;
  NoteDiskFault();
  checker_.OnDamage(id_);
  for (const GroupId group : checker_.groups()) checker_.OnStateDamage(id_, group);
}

bool Host::SwapInForeignFiles(std::optional<GroupId> group) {
  std::vector<std::string> names = MachineFiles(*files_);
  std::erase_if(names,
                [&](const auto& name) { return group && !name.starts_with(Text(*group, "-")); });
  if (up() || names.empty() || own_machine_file_) return false;
  const std::string path = Text(kMachineDirectory, "/", world_.random().OneOf(names));
  world_.Print("node ", id_, " gets another cluster's ", path);
  own_machine_file_.emplace(path, files_->Contents(path));
  files_->SetContents(path, ForeignMachineFile(/*named=*/true));
  checker_.SetForeignFiles(id_, true);
  return true;
}

void Host::ClearForeignFiles() {
  if (!checker_.HasForeignFiles(id_)) return;
  checker_.SetForeignFiles(id_, false);
  world_.Schedule(config_.lease + network_.longest_delay(),
                  [this] { checker_.EndLateRefusals(id_); });
}

void Host::SwapBackOwnFiles() {
  if (!own_machine_file_) return;
  Stop();
  files_->SetContents(own_machine_file_->first, own_machine_file_->second);
  swapped_back_.insert(own_machine_file_->first);
  own_machine_file_.reset();
  ClearForeignFiles();
}

std::vector<std::string> Host::SetAside() {
  std::vector<std::string> paths;
  for (const std::string& name : files_->Names("data")) {
    if (name.starts_with("damaged-") && !name.ends_with(".tmp")) paths.push_back("data/" + name);
  }
  return paths;
}

// After a start that has succeeded. With an unreadable log, the node is as good as wiped.
void Host::NoteStanding() {
  NoteSetAside();
  const Status directory = StatusOfNode().directory;
  unreadable_ = directory.code() == StatusCode::kCorruption;
  if (!unreadable_) return;
  checker_.Require(damaged(), "node ", id_, " cannot repair its log: ", directory);
  world_.Count("unreadable log");
  checker_.OnWipe(id_);
  checker_.OnDamage(id_);
}

void Host::NoteSetAside() {
  const std::size_t count = SetAside().size();
  if (count <= set_aside_ || StatusOfNode().directory.code() == StatusCode::kCorruption) return;
  set_aside_ = count;
  unreadable_ = false;
  checker_.Require(damaged(), "node ", id_, " has set aside a log that was sound");
  world_.Count("damaged log set aside");
  checker_.OnWipe(id_);
}

bool Host::HasFoundDamage() const {
  if (!damaged() || !running()) return false;
  const NodeStatus status = StatusOfNode();
  return status.restart_heals || (directory_removed_ && (!status.disk.ok() || unreadable_));
}

}  // namespace synod::sim
