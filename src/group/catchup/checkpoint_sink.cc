#include "group/catchup/checkpoint_sink.h"

#include <algorithm>

#include "base/check.h"

namespace synod {

Result<std::uint64_t> CheckpointSink::Open(const std::atomic<bool>& halted) {
  std::uint64_t kept = 0;
  for (; kept < checkpoint_->block_count() && checkpoint_->ReadBlock(files_, kept).ok(); ++kept) {
    if (halted) return Status(StatusCode::kStopped, "the node has stopped");
  }
  if (kept == 0) SYNOD_RETURN_IF_ERROR(files_.Remove(checkpoint_->directory()));
  const std::uint64_t held = kept * checkpoint_->manifest().block_bytes;
  const std::uint64_t needed = checkpoint_->bytes() - std::min(held, checkpoint_->bytes());
  SYNOD_RETURN_IF_ERROR(CheckRoom(files_, ParentOf(checkpoint_->directory()), needed));
  SYNOD_RETURN_IF_ERROR(files_.CreateDirectories(checkpoint_->directory()));
  return kept;
}

Status CheckpointSink::Write(std::uint64_t block, const Value& data) {
  const Checkpoint::Block place = checkpoint_->Locate(block);
  return WriteAt(place.file, place.offset, data);
}

Status CheckpointSink::OpenStream() {
  SYNOD_RETURN_IF_ERROR(files_.Remove(directory_));
  return files_.CreateDirectories(directory_);
}

Status CheckpointSink::WriteStreamed(std::uint64_t offset, const Value& data) {
  SYNOD_RETURN_IF_ERROR(CheckRoom(files_, directory_, 2 * data.size()));
  return WriteAt(0, offset, data);
}

Status CheckpointSink::WriteAt(std::uint64_t file, std::uint64_t offset, const Value& data) {
  if (!file_ || file_number_ != file) {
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

Status CheckpointSink::Finish() {
  const std::vector<CheckpointManifest::File>& listed = checkpoint_->manifest().files;
  for (std::uint64_t number = 0; number < listed.size(); ++number) {
    const std::string path = CheckpointFilePath(checkpoint_->directory(), number);
    SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
    SYNOD_RETURN_IF_ERROR(file->Truncate(listed[number].size));
    SYNOD_RETURN_IF_ERROR(file->Sync());
  }
  file_.reset();
  return checkpoint_->Seal(files_);
}

}  // namespace synod
