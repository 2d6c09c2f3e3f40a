#include "support/sim_inode.h"

#include <algorithm>
#include <utility>

#include "base/file_system.h"

namespace synod::test {
namespace {

void ApplyChange(const SimInode::Entries& change, SimInode::Entries& target) {
  for (const auto& [name, node] : change) {
    if (node) {
      target[name] = node;
    } else {
      target.erase(name);
    }
  }
}

bool Covers(std::uint64_t offset, std::uint64_t count, std::uint64_t block) {
  return offset <= block * kBlockBytes && (block + 1) * kBlockBytes <= offset + count;
}

}  // namespace

void SimInode::Change(Entries change) {
  ApplyChange(change, entries);
  unsynced_changes.push_back(std::move(change));
}

std::string SimInode::Read(std::uint64_t offset, std::uint64_t count) const {
  const std::uint64_t end = std::max(offset, std::min(size, offset + count));
  std::string bytes(end - offset, '\0');
  for (auto sector = sectors.lower_bound(offset / kSectorBytes);
       sector != sectors.end() && sector->first * kSectorBytes < end; ++sector) {
    const std::uint64_t base = sector->first * kSectorBytes;
    const std::uint64_t from = std::max(base, offset);
    if (from - base >= sector->second.size()) continue;
    sector->second.copy(bytes.data() + (from - offset), end - from, from - base);
  }
  return bytes;
}

std::string& SimInode::Modify(std::uint64_t sector) {
  std::string& bytes = sectors[sector];
  const auto on_disk = dropped.extract(sector);
  older_versions[sector].push_back(on_disk ? on_disk.mapped() : bytes);
  return bytes;
}

void SimInode::Write(std::uint64_t offset, std::string_view bytes) {
  size = std::max(size, offset + bytes.size());
  std::erase_if(unreadable,
                [&](std::uint64_t block) { return Covers(offset, bytes.size(), block); });
  while (!bytes.empty()) {
    const std::uint64_t skip = offset % kSectorBytes;
    const std::string_view part = bytes.substr(0, kSectorBytes - skip);
    std::string& sector = Modify(offset / kSectorBytes);
    sector.resize(kSectorBytes);
    part.copy(sector.data() + skip, part.size());
    offset += part.size();
    bytes.remove_prefix(part.size());
  }
}

void SimInode::Resize(std::uint64_t new_size) {
  for (auto sector = sectors.lower_bound(new_size / kSectorBytes); sector != sectors.end();
       ++sector) {
    Modify(sector->first).resize(new_size - std::min(new_size, sector->first * kSectorBytes));
  }
  size = new_size;
}

void SimInode::Sync() {
  older_versions.clear();
  synced_size = size;
  unsynced_changes.clear();
  synced_entries = entries;
}

void SimInode::DropUnsynced(bool stay_cached) {
  for (const auto& [sector, versions] : std::exchange(older_versions, {})) {
    (stay_cached ? dropped : sectors)[sector] = versions.front();
  }
}

void SimInode::DropCache(std::uint64_t offset, std::uint64_t count) {
  auto sector = dropped.lower_bound(offset / kSectorBytes);
  while (sector != dropped.end() && sector->first * kSectorBytes < offset + count) {
    sectors[sector->first] = sector->second;
    sector = dropped.erase(sector);
  }
}

bool SimInode::CanRead(std::uint64_t offset, std::uint64_t count) const {
  const auto block = unreadable.lower_bound(offset / kBlockBytes);
  return block == unreadable.end() || *block * kBlockBytes >= std::min(size, offset + count);
}

bool SimInode::CanWrite(std::uint64_t offset, std::uint64_t count) const {
  return std::ranges::all_of(unreadable, [&](std::uint64_t block) {
    const bool apart = block < offset / kBlockBytes || block * kBlockBytes >= offset + count;
    return apart || Covers(offset, count, block);
  });
}

std::uint64_t SimInode::StoredBytes(bool like_zfs) const {
  if (!like_zfs) return size;
  return kSectorBytes * std::ranges::count_if(sectors, [](const auto& sector) {
           return sector.second.find_first_not_of('\0') != std::string::npos;
         });
}

std::uint64_t SimInode::UsedBytes(std::set<const SimInode*>& seen, bool like_zfs) const {
  if (!seen.insert(this).second) return 0;
  std::uint64_t bytes = StoredBytes(like_zfs);
  for (const auto& [name, node] : entries) bytes += node->UsedBytes(seen, like_zfs);
  return bytes;
}

// How much is lost varies from file to file, so that "all" and "nothing" are both common.
void SimInode::LosePower(std::mt19937_64& random) {
  const std::uint64_t eighths_lost = random() % 9;
  const auto lost = [&] { return random() % 8 < eighths_lost; };
  for (const auto& [sector, versions] : older_versions) {
    if (lost()) sectors[sector] = versions[random() % versions.size()];
  }
  for (const auto& [sector, on_disk] : std::exchange(dropped, {})) sectors[sector] = on_disk;
  Resize(lost() ? synced_size : size);
  entries = synced_entries;
  for (const Entries& change : unsynced_changes) {
    if (!lost()) ApplyChange(change, entries);
  }
  Sync();
  for (const auto& [name, node] : entries) node->LosePower(random);
}

std::shared_ptr<SimInode> SimInode::Copy(std::mt19937_64* new_fingerprints) const {
  auto copy = std::make_shared<SimInode>();
  copy->is_directory = is_directory;
  copy->fingerprint = new_fingerprints != nullptr ? (*new_fingerprints)() | 1 : fingerprint;
  copy->sectors = sectors;
  copy->size = size;
  for (const auto& [name, node] : entries) copy->entries[name] = node->Copy(new_fingerprints);
  copy->Sync();
  return copy;
}

}  // namespace synod::test
