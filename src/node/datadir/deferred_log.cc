#include "node/datadir/deferred_log.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/check.h"

namespace synod {

Status DeferredLog::Attach(std::unique_ptr<Log> log) {
  SYNOD_RETURN_IF_ERROR(log->Store(stored_));
  const MutexLock lock(mutex_);
  SYNOD_CHECK(owned_ == nullptr);
  owned_ = std::move(log);
  for (std::vector<Record>& records : std::exchange(appended_, {})) {
    owned_->Append(std::move(records), /*sync=*/true);
  }
  log_ = owned_.get();
  return Status::Ok();
}

Status DeferredLog::Store(std::vector<Record> records) {
  std::ranges::move(records, std::back_inserter(stored_));
  return Status::Ok();
}

Ticket DeferredLog::Append(std::vector<Record> records, bool sync) {
  const MutexLock lock(mutex_);
  if (Log* log = log_) return log->Append(std::move(records), sync);
  appended_.push_back(std::move(records));
  return appended_.size();
}

void DeferredLog::Read(const EntryRange& range, ReadDone done) {
  SYNOD_CHECK(log_ != nullptr);
  log_.load()->Read(range, std::move(done));
}

void DeferredLog::Scrub(std::size_t bytes, Function<void(ScrubStep)> done) {
  SYNOD_CHECK(log_ != nullptr);
  log_.load()->Scrub(bytes, std::move(done));
}

void DeferredLog::Tick() {
  if (Log* log = log_) log->Tick();
}

void DeferredLog::SetHeadroom(std::uint64_t bytes) {
  if (Log* log = log_) log->SetHeadroom(bytes);
}

std::size_t DeferredLog::backlog_bytes() const {
  const Log* log = log_;
  return log != nullptr ? log->backlog_bytes() : 0;
}

Time DeferredLog::busy_since() const {
  const Log* log = log_;
  return log != nullptr ? log->busy_since() : kNever;
}

Status DeferredLog::Close() {
  Log* log = log_;
  return log != nullptr ? log->Close() : Status::Ok();
}

}  // namespace synod
