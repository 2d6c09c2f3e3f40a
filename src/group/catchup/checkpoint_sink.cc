#include "group/catchup/checkpoint_sink.h"

#include <algorithm>

#include "base/check.h"

namespace synod {

// After a failed sync the cache shows blocks that the disk lacks, and later syncs succeed. The
// process that saw the failure may have died before it could discard them. So each file is synced,
// which lets the cache drop all of it, and then read from the disk.
Result<std::uint64_t> CheckpointSink::CountDurableBlocks(const std::atomic<bool>& halted) const {
  std::uint64_t kept = 0;
  for (; kept < checkpoint_->block_count(); ++kept) {
    if (halted) return Status(StatusCode::kStopped, "the node has stopped");
    if (const Checkpoint::Block place = checkpoint_->Locate(kept); place.offset == 0) {
      const auto file = files_.Open(CheckpointFilePath(directory_, place.file), OpenMode::kRead);
      if (!file.ok()) break;
      SYNOD_RETURN_IF_ERROR(file.value()->Sync());
      file.value()->DropCache(0, checkpoint_->manifest().files[place.file].size);
    }
    if (!checkpoint_->ReadBlock(files_, kept).ok()) break;
  }
  return kept;
}

Result<std::uint64_t> CheckpointSink::Open(const std::atomic<bool>& halted) {
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t kept, CountDurableBlocks(halted));
  if (kept == 0) SYNOD_RETURN_IF_ERROR(files_.Remove(checkpoint_->directory()));
  const std::uint64_t held = kept * checkpoint_->manifest().block_bytes;
  const std::uint64_t needed = checkpoint_->bytes() - std::min(held, checkpoint_->bytes());
  SYNOD_RETURN_IF_ERROR(CreateCheckpointDirectory(files_, checkpoint_->directory(), needed));
  return kept;
}

Status CheckpointSink::Write(std::uint64_t block, const Value& data) {
  const Checkpoint::Block place = checkpoint_->Locate(block);
  return WriteAt(place.file, place.offset, data);
}

Status CheckpointSink::OpenStream() {
  SYNOD_RETURN_IF_ERROR(files_.Remove(directory_));
  return CreateCheckpointDirectory(files_, directory_, /*bytes=*/0);
}

Status CheckpointSink::WriteStreamed(std::uint64_t offset, const Value& data) {
  SYNOD_RETURN_IF_ERROR(CheckRoom(files_, directory_, 2 * data.size()));
  return WriteAt(0, offset, data);
}

Status CheckpointSink::WriteAt(std::uint64_t file, std::uint64_t offset, const Value& data) {
  if (!file_ || file_number_ != file) {
    SYNOD_RETURN_IF_ERROR(SyncAndClose());
    SYNOD_ASSIGN_OR_RETURN(file_,
                           files_.Open(CheckpointFilePath(directory_, file), OpenMode::kWrite));
    file_number_ = file;
  }
  SYNOD_RETURN_IF_ERROR(file_->WriteAt(offset, data.view()));
  unsynced_ += data.size();
  if (unsynced_ < kCheckpointSyncBytes) return Status::Ok();
  unsynced_ = 0;
  return file_->Sync();
}

// The kernel may forget that writing back has failed once nobody has the file open.
Status CheckpointSink::SyncAndClose() {
  const std::unique_ptr<File> file = std::move(file_);
  return file && std::exchange(unsynced_, 0) != 0 ? file->Sync() : Status::Ok();
}

Status CheckpointSink::Finish() {
  SYNOD_RETURN_IF_ERROR(SyncAndClose());
  const std::vector<CheckpointManifest::File>& listed = checkpoint_->manifest().files;
  for (std::uint64_t number = 0; number < listed.size(); ++number) {
    const std::string path = CheckpointFilePath(checkpoint_->directory(), number);
    SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
    SYNOD_RETURN_IF_ERROR(file->Truncate(listed[number].size));
    SYNOD_RETURN_IF_ERROR(file->Sync());
  }
  return checkpoint_->Seal(files_);
}

}  // namespace synod
