#include "kv/rebuilder.h"

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace kv {
namespace {

constexpr std::chrono::milliseconds kRebuildInterval{100};
constexpr std::chrono::seconds kRebuildRetryPause{1};

}  // namespace

// Allows one attempt per group at a time, and a pause after each failure. Thread-safe.
class Rebuilder::Attempts {
 public:
  explicit Attempts(std::shared_ptr<synod::Logger> logger) : logger_(std::move(logger)) {}

  bool Begin(synod::GroupId group) {
    const std::lock_guard lock(mutex_);
    Time& not_before = not_before_[group];
    if (std::chrono::steady_clock::now() < not_before) return false;
    not_before = Time::max();
    return true;
  }

  void End(synod::GroupId group, const synod::Status& outcome) {
    const std::lock_guard lock(mutex_);
    const bool is_news = std::exchange(last_code_, outcome.code()) != outcome.code();
    if (outcome.ok()) {
      not_before_.erase(group);
      return;
    }
    not_before_[group] = std::chrono::steady_clock::now() + kRebuildRetryPause;
    if (!is_news || outcome.code() == synod::StatusCode::kStopped) return;
    logger_->Log(synod::LogLevel::kError, "cannot rebuild the damaged keys of group " +
                                              std::to_string(group.value()) + ": " +
                                              outcome.ToString());
  }

 private:
  using Time = std::chrono::steady_clock::time_point;

  const std::shared_ptr<synod::Logger> logger_;
  std::mutex mutex_;
  std::map<synod::GroupId, Time> not_before_;
  synod::StatusCode last_code_ = synod::StatusCode::kOk;
};

Rebuilder::Rebuilder(synod::PNode& node, std::shared_ptr<const Database> database,
                     std::shared_ptr<synod::Logger> logger)
    : node_(node),
      database_(std::move(database)),
      attempts_(std::make_shared<Attempts>(std::move(logger))),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Rebuilder::Run(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any pause;
  std::unique_lock lock(mutex);
  while (!pause.wait_for(lock, stop, kRebuildInterval, [&] { return stop.stop_requested(); })) {
    for (const synod::GroupId group : database_->damage().GroupsToRebuild()) {
      if (!attempts_->Begin(group)) continue;
      node_.RebuildReplicaAsync(
          group, [attempts = attempts_, group](const synod::Result<synod::Position>& outcome) {
            attempts->End(group, outcome.status());
          });
    }
  }
}

}  // namespace kv
