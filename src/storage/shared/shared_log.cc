// The built-in Log: segment files that all groups share, and an index of them.
#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/check.h"
#include "storage/index/catalog.h"
#include "storage/log.h"
#include "storage/segments/directory.h"
#include "storage/shared/background_worker.h"
#include "storage/shared/housekeeper.h"
#include "storage/shared/log_writer.h"

namespace synod {
namespace storage {
namespace {

// Opens and closes the log. In between, the LogWriter takes the calls and writes on the writer
// executor, and the BackgroundWorker does everything else on the background executor.
class SharedLog final : public Log {
 public:
  SharedLog(LogOptions options, LogEnvironment environment, Directory directory)
      : options_(std::move(options)),
        environment_(std::move(environment)),
        directory_(std::move(directory)),
        catalog_(options_, environment_, directory_),
        housekeeper_(options_, environment_, directory_, catalog_),
        writer_(options_, environment_, directory_.manifest().salt, Jobs()),
        worker_(options_, environment_, directory_, catalog_, housekeeper_, writer_) {}

  Status Recover() {
    if (!directory_.manifest().clean && !directory_.manifest().segments.empty()) {
      environment_.reporter.Info("recovering ", options_.directory, ", which was not closed");
    }
    housekeeper_.space().Start();
    SYNOD_ASSIGN_OR_RETURN(const Catalog::Tail tail, catalog_.Recover());
    std::optional<LogPosition> seal;
    if (tail.last_write && tail.last_write->items.empty()) seal = tail.last_write->last_write.start;
    SYNOD_ASSIGN_OR_RETURN(NewSegment segment, housekeeper_.StartAfter(tail.ends, seal));
    writer_.Start(std::move(segment), tail);
    return Status::Ok();
  }

  Result<std::optional<std::string>> LoadState(GroupId group, std::uint64_t key) override {
    return catalog_.State(group, key);
  }
  Result<std::uint64_t> LoadTrim(GroupId group) override { return catalog_.Trim(group); }
  Result<std::vector<Record>> LoadEntries(const EntryRange& range) override {
    return catalog_.Entries(range);
  }
  Result<std::optional<std::string>> LoadMeta(GroupId group, std::uint64_t instance) override {
    return catalog_.Meta(group, instance);
  }

  Status Store(std::vector<Record> records) override {
    Status status = writer_.WriteNow(std::move(records));
    if (status.ok()) status = worker_.IndexWritten();
    writer_.RecordFailure(status);
    return status;
  }

  Ticket Append(std::vector<Record> records, bool sync) override {
    return writer_.Append(std::move(records), sync);
  }
  void Read(const EntryRange& range, ReadDone done) override {
    writer_.Read(range, std::move(done));
  }
  void Scrub(std::size_t bytes, Function<void(ScrubStep)> done) override {
    environment_.background.Post(
        [this, bytes, done = std::move(done)]() mutable { done(worker_.Scrub(bytes)); });
  }
  void Tick() override { writer_.Tick(); }
  void SetHeadroom(std::uint64_t bytes) override { housekeeper_.space().set_headroom(bytes); }
  std::size_t backlog_bytes() const override { return writer_.backlog_bytes(); }
  Time busy_since() const override { return writer_.busy_since(); }

  Status Close() override {
    if (std::exchange(closed_, true)) return writer_.failure();
    writer_.RecordFailure(RecordCleanEnd());
    writer_.CloseFiles();
    catalog_.CloseFiles();
    directory_.Unlock();
    return writer_.failure();
  }

 private:
  BackgroundJobs Jobs() {
    return {
        .prepare_segment = [this](LogPosition ended) { worker_.PrepareSegment(ended); },
        .update_index = [this] { worker_.UpdateIndex(); },
        .keep_house = [this] { worker_.KeepHouse(); },
        .reopen = [this] { worker_.Reopen(); },
        .read = [this](WaitingRead read,
                       const Status& refusal) { worker_.Read(std::move(read), refusal); },
    };
  }

  // The manifest calls the log clean only once its last write is sealed and synced.
  Status RecordCleanEnd() {
    SYNOD_ASSIGN_OR_RETURN(const SegmentWriter::Ends ends, writer_.Finish());
    SYNOD_RETURN_IF_ERROR(
        directory_.CloseSegments(ends.positions(), /*clean=*/true, /*seal=*/ends.last_write.start));
    return worker_.IndexWrittenAndFlush();
  }

  const LogOptions options_;
  LogEnvironment environment_;
  Directory directory_;
  Catalog catalog_;
  Housekeeper housekeeper_;
  LogWriter writer_;
  BackgroundWorker worker_;
  bool closed_ = false;
};

}  // namespace
}  // namespace storage

Result<std::unique_ptr<Log>> Log::Open(LogOptions options, LogEnvironment environment) {
  options.segment_bytes = storage::RoundUpToBlocks(std::max(options.segment_bytes, kBlockBytes));
  SYNOD_ASSIGN_OR_RETURN(
      storage::Directory directory,
      storage::Directory::Open(environment.files, options.directory, options.random));
  auto log = std::make_unique<storage::SharedLog>(std::move(options), std::move(environment),
                                                  std::move(directory));
  SYNOD_RETURN_IF_ERROR(log->Recover());
  return log;
}

}  // namespace synod
