#include "group/format/checkpoint_writer.h"

#include <utility>

#include "base/check.h"
#include "base/exception.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kMaxNameBytes = 255;
constexpr std::size_t kMaxExtents = 65536;

// Appended bytes all go to file 0. Each linked file is a file of its own.
class Writer final : public SnapshotWriter {
 public:
  // The blocks of file 0 go to `stream`, if that is not null, and then no file is linked.
  Writer(FileSystem& files, std::string directory, CheckpointManifest& manifest,
         const std::atomic<bool>& halted, std::uint64_t max_bytes, CheckpointStream* stream)
      : files_(files),
        directory_(std::move(directory)),
        manifest_(manifest),
        halted_(halted),
        max_bytes_(max_bytes),
        stream_(stream) {
    manifest_.files.emplace_back();
  }

  Status Save(Smid smid, Snapshot& snapshot) {
    machine_ = &manifest_.machines.at(smid);
    try {
      Note(snapshot.WriteTo(*this));
    } catch (...) {
      Note(Error(StatusCode::kStateMachineError, "the snapshot of SMID ", smid,
                 " threw: ", DescribeException()));
    }
    return failure_;
  }

  Status Finish() {
    if (!block_.empty()) SYNOD_RETURN_IF_ERROR(WriteBlock());
    return data_ ? data_->Sync() : Status::Ok();
  }

  Status Append(std::string_view name, std::string_view bytes) override {
    if (failure_.ok()) Note(AppendBytes(name, bytes));
    return failure_;
  }

  Status AddFile(std::string_view name, const std::string& path) override {
    if (failure_.ok()) Note(LinkOrCopy(name, path));
    return failure_;
  }

 private:
  using Extent = CheckpointManifest::Extent;

  // The first failure sticks, so a snapshot that ignores it cannot pass for whole.
  void Note(Status status) {
    if (failure_.ok()) failure_ = std::move(status);
  }

  Status CheckRunning() const {
    return halted_ ? Status(StatusCode::kStopped, "the node has stopped") : Status::Ok();
  }

  Status Extend(std::string_view name, const Extent& extent) {
    if (name.empty() || name.size() > kMaxNameBytes) {
      return Error(StatusCode::kInvalidArgument, "a snapshot's part has a name of ", name.size(),
                   " bytes; it must have 1 to ", kMaxNameBytes);
    }
    auto part = machine_->parts.find(name);
    if (part == machine_->parts.end()) part = machine_->parts.try_emplace(std::string(name)).first;
    std::vector<Extent>& extents = part->second;
    if (!extents.empty() && extents.back().file == extent.file &&
        extents.back().offset + extents.back().size == extent.offset) {
      extents.back().size += extent.size;
      return Status::Ok();
    }
    extents.push_back(extent);
    if (++extent_count_ <= kMaxExtents) return Status::Ok();
    return Error(StatusCode::kInvalidArgument, "a checkpoint has more than ", kMaxExtents,
                 " parts, or changes between parts; append many records to one part instead");
  }

  Status AppendBytes(std::string_view name, std::string_view bytes) {
    SYNOD_RETURN_IF_ERROR(Extend(name, {0, manifest_.files[0].size + block_.size(), bytes.size()}));
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, manifest_.block_bytes - block_.size());
      block_ += piece;
      bytes.remove_prefix(piece.size());
      if (block_.size() == manifest_.block_bytes) SYNOD_RETURN_IF_ERROR(WriteBlock());
    }
    return CheckRunning();
  }

  Status WriteBlock() {
    CheckpointManifest::File& file = manifest_.files[0];
    const std::uint64_t offset = file.size;
    file.size += block_.size();
    if (file.size > max_bytes_) {
      return Error(StatusCode::kOverBudget, "the disk has room for only ", max_bytes_,
                   " bytes of it");
    }
    file.hashes.push_back(Hash(block_));
    if (stream_ != nullptr) return stream_->Write(Value(std::exchange(block_, {})), halted_);
    if (!data_) {
      SYNOD_ASSIGN_OR_RETURN(data_,
                             files_.Open(CheckpointFilePath(directory_, 0), OpenMode::kWrite));
    }
    SYNOD_RETURN_IF_ERROR(data_->WriteAt(offset, block_));
    block_.clear();
    return file.size % kCheckpointSyncBytes == 0 ? data_->Sync() : Status::Ok();
  }

  Status LinkOrCopy(std::string_view name, const std::string& path) {
    if (machine_->parts.contains(name)) {
      return Error(StatusCode::kInvalidArgument, "the snapshot already has a part \"", name, "\"");
    }
    const std::uint64_t number = manifest_.files.size();
    const std::string link = CheckpointFilePath(directory_, number);
    Status linked =
        stream_ != nullptr ? Status(StatusCode::kUnsupported, "") : files_.Link(path, link);
    if (linked.code() == StatusCode::kUnsupported) {
      SYNOD_RETURN_IF_ERROR(AppendBytes(name, {}));
      return Scan(path, [&](std::string_view block) { return AppendBytes(name, block); }).status();
    }
    SYNOD_RETURN_IF_ERROR(std::move(linked));
    CheckpointManifest::File& listed = manifest_.files.emplace_back();
    SYNOD_ASSIGN_OR_RETURN(const auto file, Scan(link, [&](std::string_view block) {
                             listed.size += block.size();
                             listed.hashes.push_back(Hash(block));
                             return CheckRunning();
                           }));
    SYNOD_RETURN_IF_ERROR(file->Sync());
    return Extend(name, {number, 0, listed.size});
  }

  Result<std::unique_ptr<File>> Scan(const std::string& path,
                                     Function<Status(std::string_view)> take) {
    SYNOD_ASSIGN_OR_RETURN(auto file, files_.Open(path, OpenMode::kRead));
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
    for (std::uint64_t offset = 0; offset < size; offset += manifest_.block_bytes) {
      SYNOD_ASSIGN_OR_RETURN(const std::string block, file->ReadAt(offset, manifest_.block_bytes));
      SYNOD_RETURN_IF_ERROR(take(block));
    }
    return file;
  }

  FileSystem& files_;
  const std::string directory_;
  CheckpointManifest& manifest_;
  const std::atomic<bool>& halted_;
  const std::uint64_t max_bytes_;
  CheckpointStream* const stream_;
  CheckpointManifest::Machine* machine_ = nullptr;
  std::unique_ptr<File> data_;
  std::string block_;
  std::size_t extent_count_ = 0;
  Status failure_;
};

Result<std::shared_ptr<const Checkpoint>> SaveAll(Writer& writer, const std::string& parent,
                                                  const std::string& name, Capture& capture) {
  for (auto& [smid, snapshot] : capture.snapshots)
    SYNOD_RETURN_IF_ERROR(writer.Save(smid, snapshot));
  SYNOD_RETURN_IF_ERROR(writer.Finish());
  Value encoded = EncodeManifest(capture.manifest);
  return std::make_shared<const Checkpoint>(parent, name, std::move(capture.manifest),
                                            std::move(encoded));
}

Result<std::shared_ptr<const Checkpoint>> Write(FileSystem& files, const std::string& parent,
                                                const std::string& name, Capture& capture,
                                                const std::atomic<bool>& halted,
                                                std::uint64_t max_bytes) {
  const std::string directory = Text(parent, "/", name);
  SYNOD_RETURN_IF_ERROR(files.CreateDirectories(directory));
  Writer writer(files, directory, capture.manifest, halted, max_bytes, /*stream=*/nullptr);
  SYNOD_ASSIGN_OR_RETURN(auto checkpoint, SaveAll(writer, parent, name, capture));
  SYNOD_RETURN_IF_ERROR(checkpoint->Seal(files));
  return checkpoint;
}

}  // namespace

Result<std::shared_ptr<const Checkpoint>> WriteCheckpoint(FileSystem& files,
                                                          const std::string& parent,
                                                          const std::string& name, Capture capture,
                                                          const std::atomic<bool>& halted,
                                                          std::uint64_t max_bytes) {
  if (halted) return Status(StatusCode::kStopped, "the node has stopped");
  auto checkpoint = Write(files, parent, name, capture, halted, max_bytes);
  if (!checkpoint.ok()) static_cast<void>(files.Remove(Text(parent, "/", name)));
  return checkpoint;
}

Result<std::shared_ptr<const Checkpoint>> StreamCheckpoint(FileSystem& files, Capture capture,
                                                           const std::atomic<bool>& halted,
                                                           CheckpointStream& stream) {
  Writer writer(files, "", capture.manifest, halted, std::numeric_limits<std::uint64_t>::max(),
                &stream);
  return SaveAll(writer, "", "streamed", capture);
}

}  // namespace synod
