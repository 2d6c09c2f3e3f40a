// A group's state at the end of one instance. docs/checkpoint-format.md describes the files.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "group/format/apply_state.h"
#include "group/format/checkpoint_manifest.h"

namespace synod {

// What the log says of a group's checkpoint. Storing this is what makes a checkpoint count.
struct CheckpointRecord {
  std::string name;            // Of its directory. Empty if there is none.
  std::uint64_t digest = 0;    // Of its manifest.
  std::uint64_t received = 0;  // How many checkpoints this replica has adopted.
};

// The directory in which the next checkpoint from a peer is gathered, even across restarts.
std::string IncomingName(GroupId group, const CheckpointRecord& record);

// The file of the group's ResultJournal, which lies beside its checkpoints.
std::string JournalName(GroupId group);

// Immutable, so any thread may use it. Its files are removed only when nobody holds it.
class Checkpoint {
 public:
  // Blocks are numbered through all the files in order.
  struct Block {
    std::uint64_t file;
    std::uint64_t offset;
    std::uint64_t size;
    std::uint64_t hash;
  };

  Checkpoint(const std::string& parent, std::string name, CheckpointManifest manifest,
             Value encoded);

  static Result<std::shared_ptr<const Checkpoint>> Load(FileSystem& files,
                                                        const std::string& parent,
                                                        const CheckpointRecord& record);

  const std::string& name() const { return name_; }
  const std::string& directory() const { return directory_; }
  const CheckpointManifest& manifest() const { return manifest_; }
  const Value& encoded() const { return encoded_; }
  const ApplyState& apply_state() const { return manifest_.apply_states.back(); }
  InstanceId instance() const { return apply_state().mark.instance; }
  std::uint64_t bytes() const { return bytes_; }
  Position reach() const;  // The last command that it covers, or that any of its machines holds.

  // Whether another replica could start from it.
  bool complete() const;

  // Whether it repeats what an on-disk state machine holds anyway.
  bool copies_disk() const;

  std::uint64_t block_count() const { return first_blocks_.back(); }
  std::uint64_t BlockAt(std::uint64_t file, std::uint64_t offset) const;
  Block Locate(std::uint64_t block) const;
  Result<Value> ReadBlock(FileSystem& files, std::uint64_t block, bool uncached = false) const;
  Status CheckManifest(FileSystem& files) const;  // Reads it from the disk again.

  // Once the data files are synced: writes the manifest and makes the whole directory durable.
  Status Seal(FileSystem& files) const;

 private:
  const std::string name_;
  const std::string directory_;
  const CheckpointManifest manifest_;
  const Value encoded_;
  std::vector<std::uint64_t> first_blocks_{0};  // Of each file, and then the count.
  std::uint64_t bytes_ = 0;
};

std::string CheckpointFilePath(const std::string& directory, std::uint64_t file);

std::string ParentOf(const std::string& path);

// NoSpace unless `bytes` are free. Running into the end of the disk would fail the log's writes
// too.
Status CheckRoom(FileSystem& files, const std::string& directory, std::uint64_t bytes);

// Makes `directory` if its parent exists and has room for `bytes`. So a node does not make its data
// directory again once that is removed: no start would take one that has only checkpoints.
Status CreateCheckpointDirectory(FileSystem& files, const std::string& directory,
                                 std::uint64_t bytes);

// Long writes are synced as they go, so that no one sync holds up the log's for long.
inline constexpr std::uint64_t kCheckpointSyncBytes = std::uint64_t{16} << 20;

}  // namespace synod
