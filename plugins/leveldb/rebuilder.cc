#include "rebuilder.h"

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "pause.h"

namespace synod::ldb {
namespace {

constexpr std::chrono::milliseconds kRebuildInterval{100};
constexpr std::chrono::seconds kRebuildRetryPause{1};

}  // namespace

// Allows one attempt per group at a time, and a pause after each failure. Thread-safe.
class Rebuilder::Attempts {
 public:
  explicit Attempts(std::shared_ptr<Logger> logger) : logger_(std::move(logger)) {}

  bool Begin(GroupId group) {
    const std::lock_guard lock(mutex_);
    Time& not_before = not_before_[group];
    if (std::chrono::steady_clock::now() < not_before) return false;
    not_before = Time::max();
    return true;
  }

  void End(GroupId group, const Status& outcome) {
    const std::lock_guard lock(mutex_);
    const bool is_news = std::exchange(last_code_, outcome.code()) != outcome.code();
    if (outcome.ok()) {
      not_before_.erase(group);
      return;
    }
    not_before_[group] = std::chrono::steady_clock::now() + kRebuildRetryPause;
    if (!is_news || outcome.code() == StatusCode::kStopped) return;
    logger_->Log(LogLevel::kError, "cannot rebuild the damaged keys of group " +
                                       std::to_string(group.value()) + ": " + outcome.ToString());
  }

 private:
  using Time = std::chrono::steady_clock::time_point;

  const std::shared_ptr<Logger> logger_;
  std::mutex mutex_;
  std::map<GroupId, Time> not_before_;
  StatusCode last_code_ = StatusCode::kOk;
};

Rebuilder::Rebuilder(PNode& node, std::shared_ptr<const Database> database,
                     std::shared_ptr<Logger> logger)
    : node_(node),
      database_(std::move(database)),
      attempts_(std::make_shared<Attempts>(std::move(logger))),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Rebuilder::Run(const std::stop_token& stop) {
  while (Pause(stop, kRebuildInterval)) {
    for (const GroupId group : database_->damage().GroupsToRebuild()) {
      if (!attempts_->Begin(group)) continue;
      node_.RebuildReplicaAsync(group,
                                [attempts = attempts_, group](const Result<Position>& outcome) {
                                  attempts->End(group, outcome.status());
                                });
    }
  }
}

}  // namespace synod::ldb
