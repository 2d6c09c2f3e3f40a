#include "storage/shared/background_worker.h"

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "base/check.h"

namespace synod::storage {
namespace {

constexpr Duration kPlaceCheckInterval = std::chrono::milliseconds(500);

}  // namespace

BackgroundWorker::BackgroundWorker(const LogOptions& options, LogEnvironment& environment,
                                   Directory& directory, Catalog& catalog, Housekeeper& housekeeper,
                                   LogWriter& writer)
    : options_(options),
      environment_(environment),
      directory_(directory),
      catalog_(catalog),
      housekeeper_(housekeeper),
      writer_(writer),
      scrubber_(directory, catalog.reader(), catalog.damaged()) {}

// Without room for the next segment, the present one goes on for as long as it takes writes.
void BackgroundWorker::PrepareSegment(LogPosition ended) {
  Result<NewSegment> segment = housekeeper_.AddSegment(ended);
  if (segment.ok()) return writer_.OnPrepared(std::move(segment).value());
  writer_.OnPreparingFailed(environment_.clock.Now());
  FailUnlessOutOfSpace(segment.status());
}

void BackgroundWorker::UpdateIndex() {
  const bool idle = writer_.BeginIndexing();
  writer_.FailOn(idle ? IndexWrittenAndFlush() : IndexWritten());
}

Status BackgroundWorker::IndexWritten() { return catalog_.Add(writer_.TakeUnindexed()); }

Status BackgroundWorker::IndexWrittenAndFlush() {
  SYNOD_RETURN_IF_ERROR(IndexWritten());
  return catalog_.Flush();
}

void BackgroundWorker::Read(WaitingRead read, const Status& refusal) {
  if (!refusal.ok()) return read.done(refusal);
  const Status indexed = IndexWritten();
  writer_.FailOn(indexed);
  read.done(indexed.ok() ? catalog_.Entries(read.range) : indexed);
}

void BackgroundWorker::KeepHouse() {
  const Time now = environment_.clock.Now();
  const bool ran_out_of_space = writer_.BeginHousekeeping(now);
  bool working = writer_.progress().working;
  if (ran_out_of_space) housekeeper_.space().OnNoSpace();
  writer_.FailOn(housekeeper_.CheckSpace());
  if (working && now >= check_place_at_) {
    check_place_at_ = now + kPlaceCheckInterval;
    const Status in_place = directory_.CheckPlace();
    writer_.FailOn(in_place);
    working = in_place.ok();
  }
  if (working) FailUnlessOutOfSpace(Shrink());
  ReportUsage();
  ReportRepairs();
}

// Frees the dead segments, and copies live records forward out of those that are mostly dead. One
// piece is copied at a time, and the write that takes it orders the next.
Status BackgroundWorker::Shrink() {
  // Read before indexing: if no copies are unsynced now, the index will have every earlier copy.
  const LogWriter::Progress progress = writer_.progress();
  const std::uint64_t writing = progress.synced.end.segment;
  if (catalog_.damaged().contains(writing) && !housekeeper_.space().full()) {
    // Rare: the segment being written is damaged. Seals move an idle writer on to the next.
    writer_.LeaveSegment(writing);
  }
  SYNOD_RETURN_IF_ERROR(IndexWritten());
  SYNOD_RETURN_IF_ERROR(housekeeper_.FreeDeadSegments());
  if (progress.copies_unsynced) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(std::vector<Record> copies,
                         housekeeper_.NextCopies(progress.copy_horizon, writing));
  // The search has settled the last copies, which may have left their segment dead.
  if (copies.empty()) return housekeeper_.FreeDeadSegments();
  // Only this thread indexes, so whatever is newer than the copies is still in the writer's queue.
  writer_.AppendCopies(std::move(copies));
  return Status::Ok();
}

void BackgroundWorker::ReportUsage() {
  // A lost index has failed the log. Reopening rebuilds the index, at its own pace.
  if (!environment_.on_usage || !catalog_.has_index()) return;
  Result<std::optional<LogUsage>> usage = housekeeper_.NewUsage();
  writer_.FailOn(usage.status());
  if (usage.ok() && usage.value()) environment_.on_usage(std::move(*usage.value()));
  if (housekeeper_.usage_postponed()) {
    writer_.KeepHouseBy(environment_.clock.Now() + Housekeeper::kUsageInterval);
  }
}

void BackgroundWorker::ReportRepairs() {
  const std::string manifest = directory_.TakeRepair();
  const std::vector<std::uint64_t> segments = housekeeper_.TakeReplaced();
  if (!environment_.on_repair) return;
  if (!manifest.empty()) environment_.on_repair(manifest + ", and has been written again");
  for (const std::uint64_t sequence : segments) {
    environment_.on_repair(directory_.SegmentPath(sequence) +
                           " was damaged, and has been replaced");
  }
}

ScrubStep BackgroundWorker::Scrub(std::size_t bytes) {
  const LogWriter::Progress progress = writer_.progress();
  if (!progress.working) return {.bytes = bytes};
  // Files that have left with their directory are not damaged, and none may be written there.
  if (const Status in_place = directory_.CheckPlace(); !in_place.ok()) {
    writer_.FailOn(in_place);
    return {.bytes = bytes};
  }
  const ScrubStep step = scrubber_.Step(bytes, progress.synced);
  if (step.ended && !housekeeper_.space().full()) {
    const Status status = directory_.ScrubManifest();
    if (directory_.in_doubt()) writer_.FailOn(status);  // Or else the next pass tries again.
  }
  return step;
}

void BackgroundWorker::Reopen() {
  Result<NewSegment> segment = CheckAndStartAfter(writer_.BeginReopening());
  if (!segment.ok()) environment_.reporter.Debug("cannot reopen the log: ", segment.status());
  writer_.EndReopening(std::move(segment));
}

// All that was acknowledged is checked and indexed before the log goes on behind it. The failed
// write is cut off unread: its pages may be in the cache and never reach the disk.
Result<NewSegment> BackgroundWorker::CheckAndStartAfter(const SegmentWriter::Ends& ends) {
  SYNOD_RETURN_IF_ERROR(directory_.CheckSegments());
  if (options_.unsafe_disable_sync) SYNOD_RETURN_IF_ERROR(directory_.SyncOpenSegments());
  SYNOD_RETURN_IF_ERROR(IndexWritten());
  SYNOD_RETURN_IF_ERROR(catalog_.CheckEnd(ends.last_write));
  SYNOD_RETURN_IF_ERROR(catalog_.Flush());
  // Rare: the log goes on in a new segment after a failed write or sync.
  return housekeeper_.StartAfter(ends.positions());
}

void BackgroundWorker::FailUnlessOutOfSpace(const Status& status) {
  if (status.code() != StatusCode::kNoSpace || directory_.in_doubt()) writer_.FailOn(status);
}

}  // namespace synod::storage
