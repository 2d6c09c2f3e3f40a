// A simulated disk that, like the real one, makes room for a whole read before it knows how much of
// that the file holds. So libFuzzer's limit on allocations also covers the sizes of reads.
#pragma once

#include "base/check.h"
#include "support/sim_file_system.h"

namespace synod::fuzz {

class EagerDisk final : public FileSystem {
 public:
  test::SimFileSystem& sim() { return sim_; }

  Result<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    SYNOD_ASSIGN_OR_RETURN(std::unique_ptr<File> file, sim_.Open(path, mode));
    return std::make_unique<EagerFile>(std::move(file));
  }
  Result<std::vector<std::string>> List(const std::string& path) override {
    return sim_.List(path);
  }
  Status CreateDirectories(const std::string& path) override {
    return sim_.CreateDirectories(path);
  }
  Status Rename(const std::string& from, const std::string& to) override {
    return sim_.Rename(from, to);
  }
  Status Link(const std::string& from, const std::string& to) override {
    return sim_.Link(from, to);
  }
  Status Remove(const std::string& path) override { return sim_.Remove(path); }
  Status SyncDirectory(const std::string& path) override { return sim_.SyncDirectory(path); }
  Result<std::uint64_t> FreeBytes(const std::string& path) override { return sim_.FreeBytes(path); }
  Result<std::uint64_t> Fingerprint(const std::string& path) override {
    return sim_.Fingerprint(path);
  }
  Status CheckWritable(const std::string& path) override { return sim_.CheckWritable(path); }

 private:
  class EagerFile final : public File {
   public:
    explicit EagerFile(std::unique_ptr<File> file) : file_(std::move(file)) {}

    Result<std::string> ReadAt(std::uint64_t offset, std::size_t size) override {
      std::string bytes;
      bytes.reserve(size);
      SYNOD_ASSIGN_OR_RETURN(const std::string read, file_->ReadAt(offset, size));
      bytes += read;
      return bytes;
    }
    Status WriteAt(std::uint64_t offset, std::string_view bytes) override {
      return file_->WriteAt(offset, bytes);
    }
    Status Allocate(std::uint64_t size) override { return file_->Allocate(size); }
    Status Truncate(std::uint64_t size) override { return file_->Truncate(size); }
    Status Sync() override { return file_->Sync(); }
    Result<std::uint64_t> Size() override { return file_->Size(); }

   private:
    std::unique_ptr<File> file_;
  };

  test::SimFileSystem sim_{1};
};

}  // namespace synod::fuzz
