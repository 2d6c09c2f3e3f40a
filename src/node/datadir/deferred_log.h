#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "storage/log.h"

namespace synod {

// Stands in for the log of a node whose own cannot be opened, and must stay where it is until peers
// show that they can do without it. It is empty, and syncs nothing. Once there is a new log, that
// gets all that was written meanwhile, under the same tickets, and every later call.
class DeferredLog final : public Log {
 public:
  // Blocks. `log` is empty, and has not been appended to.
  Status Attach(std::unique_ptr<Log> log);

  Result<std::optional<std::string>> LoadState(GroupId /*group*/, std::uint64_t /*key*/) override {
    return std::nullopt;
  }
  Result<std::uint64_t> LoadTrim(GroupId /*group*/) override { return 0U; }
  Result<std::vector<Record>> LoadEntries(const EntryRange& /*range*/) override {
    return std::vector<Record>();
  }
  Status Store(std::vector<Record> records) override;

  Ticket Append(std::vector<Record> records, bool sync) override;

  // These two only after Attach.
  void Read(const EntryRange& range, ReadDone done) override;
  void Scrub(std::size_t bytes, Function<void(ScrubStep)> done) override;

  void Tick() override;
  void SetHeadroom(std::uint64_t bytes) override;
  std::size_t backlog_bytes() const override;
  Time busy_since() const override;
  Status Close() override;

 private:
  std::vector<Record> stored_;  // Only while the node starts, which is before Attach.
  Mutex mutex_;
  std::vector<std::vector<Record>> appended_ SYNOD_GUARDED_BY(mutex_);
  std::unique_ptr<Log> owned_ SYNOD_GUARDED_BY(mutex_);
  std::atomic<Log*> log_ =
      nullptr;  // Set under the mutex, so that no append overtakes `appended_`.
};

}  // namespace synod
