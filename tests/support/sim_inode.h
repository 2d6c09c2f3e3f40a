// A file or a directory of a SimFileSystem: what it shows, and what a power cut would leave of it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace synod::test {

inline constexpr std::uint64_t kSectorBytes = 512;

// Not thread-safe.
struct SimInode {
  using Entries = std::map<std::string, std::shared_ptr<SimInode>>;

  void Change(Entries change);
  std::string Read(std::uint64_t offset, std::uint64_t count) const;
  void Write(std::uint64_t offset, std::string_view bytes);
  void Resize(std::uint64_t new_size);
  void Sync();

  // As a failed sync does.
  void DropUnsynced(bool stay_cached);
  void DropCache(std::uint64_t offset, std::uint64_t count);

  // A write to part of a block has to read the rest of it first.
  bool CanRead(std::uint64_t offset, std::uint64_t count) const;
  bool CanWrite(std::uint64_t offset, std::uint64_t count) const;

  std::uint64_t StoredBytes(bool like_zfs) const;

  // These three cover all that is below a directory.
  std::uint64_t UsedBytes(std::set<const SimInode*>& seen, bool like_zfs) const;
  void LosePower(std::mt19937_64& random);
  std::shared_ptr<SimInode> Copy(std::mt19937_64* new_fingerprints) const;

  bool is_directory = false;
  std::uint64_t fingerprint = 1;
  Entries entries;
  Entries synced_entries;
  std::vector<Entries> unsynced_changes;  // Each is atomic. A null node removes the name.

  std::map<std::uint64_t, std::string> sectors;  // Whatever they do not cover is zeros.
  std::map<std::uint64_t, std::vector<std::string>> older_versions;  // Since the last sync.
  std::map<std::uint64_t, std::string> dropped;  // What the disk has where only the cache is newer.
  std::set<std::uint64_t> unreadable;            // Blocks.
  std::uint64_t size = 0;
  std::uint64_t synced_size = 0;
  std::weak_ptr<std::uint64_t> locking_process;

 private:
  std::string& Modify(std::uint64_t sector);
};

}  // namespace synod::test
