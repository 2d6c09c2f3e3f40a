// Appends each value to one file. A second file says how much of the first is durable, and at which
// position. Neither outlives the benchmark's run.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "bench/machines.h"
#include "bench/process.h"

namespace bench {
namespace {

constexpr std::uint64_t kPieceBytes = std::uint64_t{1} << 20;

struct Header {
  std::uint64_t instance;
  std::uint64_t index;
  std::uint64_t size;
};

void Sync(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  Require(descriptor >= 0 && fsync(descriptor) == 0 && close(descriptor) == 0, path);
}

template <typename Stream>
Stream OpenOrThrow(const std::string& path, std::ios::openmode mode) {
  Stream stream(path, mode);
  Require(stream.is_open(), path);
  stream.exceptions(std::ios::failbit | std::ios::badbit);
  return stream;
}

class FileMachine final : public synod::OnDiskStateMachine, public Auditable {
 public:
  explicit FileMachine(const std::filesystem::path& prefix)
      : directory_(prefix.parent_path()),
        values_path_(prefix.string() + ".values"),
        mark_path_(prefix.string() + ".mark") {}

  synod::Result<synod::Position> StoredPosition() override {
    std::ifstream(mark_path_) >> last_.instance >> last_.index >> size_;
    OpenValues();
    std::filesystem::resize_file(values_path_, size_);
    return last_;
  }

  synod::Result<std::string> Execute(const synod::Command& command) override {
    Advance(last_, command.position);
    const Header header{last_.instance, last_.index, command.value.size()};
    values_.write(reinterpret_cast<const char*>(&header), sizeof header) << command.value;
    size_ += sizeof header + header.size;
    ++executed_;
    return std::string();
  }

  synod::Status MakeDurable() override {
    values_.flush();
    Sync(values_path_);
    Sync(directory_);
    const std::string draft = mark_path_ + ".new";
    OpenOrThrow<std::ofstream>(draft, std::ios::trunc)
        << last_.instance << ' ' << last_.index << ' ' << size_ << std::flush;
    Sync(draft);
    std::filesystem::rename(draft, mark_path_);
    Sync(directory_);
    return synod::Status::Ok();
  }

  // The file only grows, and a restore replaces it with another, so its first bytes stay frozen.
  synod::Result<synod::Snapshot> TakeSnapshot() override {
    values_.flush();
    return synod::Snapshot([file = OpenOrThrow<std::ifstream>(values_path_, std::ios::in),
                            left = size_](synod::SnapshotWriter& out) mutable {
      std::string piece;
      do {
        piece.resize(std::min(left, kPieceBytes));
        file.read(piece.data(), std::ssize(piece));
        if (synod::Status added = out.Append("values", piece); !added.ok()) return added;
        left -= piece.size();
      } while (left > 0);
      return synod::Status::Ok();
    });
  }

  synod::Status Restore(synod::SnapshotReader& in) override {
    const std::string draft = values_path_ + ".new";
    if (synod::Status saved = in.SaveAs("values", draft); !saved.ok()) return saved;
    std::filesystem::rename(draft, values_path_);
    OpenValues();
    last_ = in.position();
    size_ = std::filesystem::file_size(values_path_);
    ++restores_;
    return MakeDurable();
  }

  // Believes nothing but the file.
  Audit TakeAudit() const override {
    values_.flush();
    Audit audit{.ledger = {}, .executed = executed_, .restores = restores_};
    const std::uint64_t file_bytes = std::filesystem::file_size(values_path_);
    auto file = OpenOrThrow<std::ifstream>(values_path_, std::ios::in);
    for (std::string value; audit.state_bytes < file_bytes;) {
      Header header{};
      file.read(reinterpret_cast<char*>(&header), sizeof header);
      if (header.size > file_bytes) throw std::runtime_error(values_path_ + " is damaged");
      value.resize(header.size);
      file.read(value.data(), std::ssize(value));
      audit.ledger.Add({header.instance, static_cast<std::uint32_t>(header.index)}, value);
      audit.state_hash = XXH3_64bits_withSeed(value.data(), value.size(), audit.state_hash);
      audit.state_bytes += sizeof header + header.size;
    }
    return audit;
  }

 private:
  void OpenValues() { values_ = OpenOrThrow<std::ofstream>(values_path_, std::ios::app); }

  const std::string directory_;
  const std::string values_path_;
  const std::string mark_path_;
  mutable std::ofstream values_;
  synod::Position last_;
  std::uint64_t size_ = 0;
  std::uint64_t executed_ = 0;
  std::uint64_t restores_ = 0;
};

}  // namespace

std::unique_ptr<synod::StateMachine> NewFileMachine(const std::filesystem::path& prefix) {
  return std::make_unique<FileMachine>(prefix);
}

}  // namespace bench
