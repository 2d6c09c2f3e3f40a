#include "synod/testing/memory_log.h"

#include <map>
#include <mutex>
#include <tuple>
#include <utility>

namespace synod::testing {

struct MemoryLog::Disk {
  using Name = std::tuple<LogRecord::Kind, GroupId, std::uint64_t>;

  std::mutex mutex;
  std::map<Name, Bytes> records;
  std::map<Name, std::optional<Bytes>> synced;  // What a crash brings back, where that differs.
  std::uint64_t crashes = 0;
};

class [[gnu::visibility("hidden")]] MemoryLog::Storage final : public LogStorage {
 public:
  // Needs the disk's lock.
  explicit Storage(std::shared_ptr<Disk> disk) : disk_(std::move(disk)), crashes_(disk_->crashes) {}

  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions& options) override {
    return IfPowered<Status>([&] {
      for (const LogRecord& record : records) {
        const Disk::Name name{record.kind, record.group, record.key};
        if (!options.sync) disk_->synced.emplace(name, Find(name));
        disk_->records[name] = record.value;
      }
      if (options.sync) disk_->synced.clear();
      return Status::Ok();
    });
  }

  Result<std::vector<Bytes>> ReadEntries(const LogRange& range,
                                         const ReadEntriesOptions& options) override {
    return IfPowered<Result<std::vector<Bytes>>>([&] {
      std::vector<Bytes> values;
      std::size_t bytes = 0;
      for (auto [row, end] = Rows(range); row != end && bytes < options.max_bytes; ++row) {
        if (std::get<2>(row->first) != range.first + values.size()) break;
        bytes += values.emplace_back(row->second).size();
      }
      return values;
    });
  }

  Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) override {
    return IfPowered<Result<std::optional<Bytes>>>(
        [&] { return Find({LogRecord::Kind::kState, group, key}); });
  }

  Status Trim(const LogRange& range) override {
    return IfPowered<Status>([&] {
      const auto [first, end] = Rows(range);
      disk_->synced.insert(first, end);
      disk_->records.erase(first, end);
      return Status::Ok();
    });
  }

  Result<std::uint64_t> Size(const LogRange& range) override {
    return IfPowered<Result<std::uint64_t>>([&] {
      std::uint64_t bytes = 0;
      for (auto [row, end] = Rows(range); row != end; ++row) bytes += row->second.size();
      return bytes;
    });
  }

 private:
  using Row = std::map<Disk::Name, Bytes>::const_iterator;

  template <typename T>
  T IfPowered(const auto& work) {
    const std::lock_guard lock(disk_->mutex);
    if (disk_->crashes != crashes_) return Status(StatusCode::kIoError, "the power is cut");
    return work();
  }

  std::optional<Bytes> Find(const Disk::Name& name) const {
    const auto found = disk_->records.find(name);
    return found == disk_->records.end() ? std::nullopt : std::optional(found->second);
  }

  std::pair<Row, Row> Rows(const LogRange& range) const {
    return {disk_->records.lower_bound({LogRecord::Kind::kEntry, range.group, range.first}),
            disk_->records.upper_bound({LogRecord::Kind::kEntry, range.group, range.last})};
  }

  const std::shared_ptr<Disk> disk_;
  const std::uint64_t crashes_;
};

MemoryLog::MemoryLog() : disk_(std::make_shared<Disk>()) {}

std::unique_ptr<LogStorage> MemoryLog::Open() const {
  const std::lock_guard lock(disk_->mutex);
  return std::make_unique<Storage>(disk_);
}

void MemoryLog::Crash() const {
  const std::lock_guard lock(disk_->mutex);
  ++disk_->crashes;
  for (const auto& [name, value] : std::exchange(disk_->synced, {})) {
    if (value) {
      disk_->records[name] = *value;
    } else {
      disk_->records.erase(name);
    }
  }
}

}  // namespace synod::testing
