#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "group/format/checkpoint.h"

namespace synod {

// Gathers the blocks of a peer's checkpoint in its directory. One thread at a time.
class CheckpointSink {
 public:
  CheckpointSink(FileSystem& files, std::shared_ptr<const Checkpoint> checkpoint)
      : files_(files), directory_(checkpoint->directory()), checkpoint_(std::move(checkpoint)) {}

  // For a stream, whose manifest comes last. Another sink then checks what this one has gathered.
  CheckpointSink(FileSystem& files, std::string directory)
      : files_(files), directory_(std::move(directory)) {}
  Status OpenStream();
  Status WriteStreamed(std::uint64_t offset, const Value& data);

  // Returns how many blocks an earlier attempt has left on the disk.
  Result<std::uint64_t> Open(const std::atomic<bool>& halted);

  // `data` has been checked against the manifest.
  Status Write(std::uint64_t block, const Value& data);

  // Makes the checkpoint durable.
  Status Finish();

  // After a failure. Blocks whose sync has failed may read back well and still not be on the disk.
  void Discard() {
    file_.reset();
    static_cast<void>(files_.Remove(directory_));
  }

 private:
  Result<std::uint64_t> CountDurableBlocks(const std::atomic<bool>& halted) const;
  Status SyncAndClose();
  Status WriteAt(std::uint64_t file, std::uint64_t offset, const Value& data);

  FileSystem& files_;
  const std::string directory_;
  const std::shared_ptr<const Checkpoint> checkpoint_;  // Null for a stream.
  std::unique_ptr<File> file_;
  std::uint64_t file_number_ = 0;
  std::uint64_t unsynced_ = 0;  // Bytes.
};

}  // namespace synod
