#include "storage/custom/custom_log.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/check.h"
#include "storage/custom/custom_groups.h"
#include "storage/custom/custom_reader.h"
#include "storage/custom/custom_store.h"
#include "storage/custom/custom_upkeep.h"
#include "storage/custom/custom_writer.h"
#include "storage/disk_space.h"

namespace synod {
namespace storage {
namespace {

// Opens and closes the log. In between, the CustomWriter writes on the writer executor. The
// CustomReader and the CustomUpkeep make every other call on the storage, on the background
// executor. Only the upkeep replaces the storage, and only while the writer has stopped.
class CustomLog final : public Log {
 public:
  CustomLog(LogStorageFactory factory, NodeId node, LogOptions options, LogEnvironment environment)
      : options_(std::move(options)),
        environment_(std::move(environment)),
        store_(environment_.files, options_.directory, std::move(factory), node),
        space_(
            options_, environment_, [this] { return store_.CheckDirectory(); },
            /*drop_spares=*/[] {}),
        writer_(options_, environment_, store_, groups_,
                [this](const EntryRange& range) { return reader_.Read(range); }),
        reader_(environment_, store_, groups_, writer_),
        upkeep_(options_, environment_, store_, groups_, writer_, space_) {}

  Status Recover() {
    SYNOD_RETURN_IF_ERROR(store_.Lock());
    space_.Start();
    return store_.Open(options_.random);
  }

  Result<std::optional<std::string>> LoadState(GroupId group, std::uint64_t key) override {
    SYNOD_RETURN_IF_ERROR(LoadTrim(group).status());
    return FailingOnError(store_.State(group, key));
  }

  Result<std::uint64_t> LoadTrim(GroupId group) override {
    if (const std::optional<std::uint64_t> known = groups_.TrimOf(group)) return *known;
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t trim, FailingOnError(store_.TrimOf(group)));
    groups_.Add(group, trim);
    return trim;
  }

  Result<std::vector<Record>> LoadEntries(const EntryRange& range) override {
    SYNOD_RETURN_IF_ERROR(LoadTrim(range.group).status());
    return reader_.Load(range);
  }

  Status Store(std::vector<Record> records) override {
    for (const Record& record : records) SYNOD_RETURN_IF_ERROR(LoadTrim(record.group).status());
    return writer_.WriteNow(std::move(records));
  }

  Ticket Append(std::vector<Record> records, bool sync) override {
    return writer_.Append(std::move(records), sync);
  }

  void Read(const EntryRange& range, ReadDone done) override {
    writer_.Read(range, std::move(done));
  }

  void Scrub(std::size_t bytes, Function<void(ScrubStep)> done) override {
    environment_.background.Post(
        [this, bytes, done = std::move(done)]() mutable { done(reader_.Scrub(bytes)); });
  }

  void Tick() override {
    const Time now = environment_.clock.Now();
    const bool reopening_due = writer_.Tick(now);
    upkeep_.Tick(now, /*urgent=*/reopening_due);
  }

  void SetHeadroom(std::uint64_t bytes) override { space_.set_headroom(bytes); }
  std::size_t backlog_bytes() const override { return writer_.backlog_bytes(); }
  Time busy_since() const override { return writer_.busy_since(); }

  Status Close() override {
    if (std::exchange(closed_, true)) return writer_.failure();
    writer_.Finish();
    writer_.RecordFailure(store_.Close());
    return writer_.failure();
  }

 private:
  // For the loads at the start, so that Close writes nothing to a storage that has failed.
  template <typename T>
  Result<T> FailingOnError(Result<T> result) {
    writer_.RecordFailure(result.status());
    return result;
  }

  const LogOptions options_;
  LogEnvironment environment_;
  CustomStore store_;
  CustomGroups groups_;
  DiskSpace space_;
  CustomWriter writer_;
  CustomReader reader_;
  CustomUpkeep upkeep_;
  bool closed_ = false;
};

}  // namespace
}  // namespace storage

Result<std::unique_ptr<Log>> OpenCustomLog(LogStorageFactory factory, NodeId node,
                                           LogOptions options, LogEnvironment environment) {
  auto log = std::make_unique<storage::CustomLog>(std::move(factory), node, std::move(options),
                                                  std::move(environment));
  SYNOD_RETURN_IF_ERROR(log->Recover());
  return log;
}

}  // namespace synod
