#include "node/backup/offline_log.h"

#include <random>
#include <utility>

#include "base/check.h"
#include "node/threads.h"

namespace synod {
namespace {

constexpr std::size_t kOfflineSegmentBytes = std::size_t{64} << 20;

class StoppedExecutor final : public Executor {
 public:
  bool Post(Task&& /*task*/) override { return false; }
  void PostAfter(Duration /*delay*/, Task /*task*/) override {}
};

}  // namespace

OfflineLog::OfflineLog(std::string directory, FileSystem& files, IndexStoreOpener open_index)
    : directory_(std::move(directory)),
      files_(files),
      open_index_(std::move(open_index)),
      clock_(std::make_unique<SystemClock>()),
      nobody_(std::make_unique<StoppedExecutor>()) {}

// A segment grows as it is written, so little is allocated ahead.
Status OfflineLog::Open() {
  std::random_device entropy;
  segment_bytes_ = 0;
  SYNOD_ASSIGN_OR_RETURN(log_, Log::Open({.directory = directory_,
                                          .segment_bytes = 4 * kBlockBytes,
                                          .random = std::uint64_t{entropy()} << 32 | entropy()},
                                         {.files = files_,
                                          .clock = *clock_,
                                          .writer = *nobody_,
                                          .background = *nobody_,
                                          .open_index = open_index_,
                                          .reporter = Reporter(nullptr, LogLevel::kError, ""),
                                          .on_synced = [](Ticket) {},
                                          .on_failure = [](const Status&) {}}));
  return Status::Ok();
}

Status OfflineLog::Store(std::vector<Record> records) {
  if (segment_bytes_ >= kOfflineSegmentBytes) {
    SYNOD_RETURN_IF_ERROR(Close());
    SYNOD_RETURN_IF_ERROR(Open());
  }
  for (const Record& record : records) segment_bytes_ += sizeof(Record) + record.value.size();
  return log_->Store(std::move(records));
}

Status OfflineLog::Close() {
  const std::unique_ptr<Log> log = std::move(log_);
  return log ? log->Close() : Status::Ok();
}

}  // namespace synod
