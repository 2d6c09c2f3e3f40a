#include "synod/queued_logger.h"

#include <pthread.h>

#include <csignal>
#include <deque>
#include <system_error>
#include <utility>

#include "base/mutex.h"
#include "base/standard_error.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::size_t kMaxWaitingLogBytes = std::size_t{1} << 20;

class RawStandardError final : public Logger {
 public:
  void Log(LogLevel /*level*/, std::string_view message) override { WriteToStandardError(message); }
};

// A thread that starts meanwhile takes none of the program's signals, and a write to a pipe whose
// reader has gone fails there instead of ending the process.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// Marks the pointers that Start has made. A dynamic_cast would crash on the Logger of a program
// that is built without RTTI.
struct QueuedLoggerDeleter : std::default_delete<QueuedLogger> {};

}  // namespace

class QueuedLogger::Queue {
 public:
  Queue(std::shared_ptr<Logger> target, std::string prefix)
      : target_(std::move(target)), prefix_(std::move(prefix)) {}

  bool Push(LogLevel level, std::string_view message) {
    const MutexLock lock(mutex_);
    if (bytes_ >= kMaxWaitingLogBytes) {
      ++lines_.back().dropped_after;
      ++dropped_;
      return false;
    }
    bytes_ += lines_.emplace_back(Line{level, std::string(message), Clock::now()}).cost();
    pushed_.NotifyOne();
    return true;
  }

  void Flush(std::chrono::seconds patience) {
    const MutexLock lock(mutex_);
    const std::uint64_t goal = passed_lines_ + lines_.size();
    while (passed_lines_ < goal) {
      const Clock::time_point deadline = lines_.front().logged + patience;
      if (Clock::now() >= deadline) return;
      passed_.WaitUntil(mutex_, deadline);
    }
  }

  // Returns whether Run is sure to end without another call of the target returning.
  bool Close() {
    const MutexLock lock(mutex_);
    closed_ = true;
    pushed_.NotifyOne();
    return lines_.empty();
  }

  void Run() {
    const MutexLock lock(mutex_);
    while (true) {
      while (!closed_ && lines_.empty()) pushed_.Wait(mutex_);
      if (closed_) return;
      Line& line = lines_.front();  // A deque's elements stay where they are as it grows.
      PassOn(line.level, line.text);
      bytes_ -= line.cost();
      while (line.dropped_after > 0 && !closed_) {
        PassOn(LogLevel::kWarning, Text(prefix_, "dropped ", std::exchange(line.dropped_after, 0),
                                        " log lines here, because the logger was too slow"));
      }
      lines_.pop_front();
      ++passed_lines_;
      passed_.NotifyAll();
    }
  }

  std::uint64_t dropped() const {
    const MutexLock lock(mutex_);
    return dropped_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Line {
    LogLevel level;
    std::string text;
    Clock::time_point logged;
    std::uint64_t dropped_after = 0;

    std::size_t cost() const { return sizeof(Line) + text.size(); }
  };

  void PassOn(LogLevel level, std::string_view text) SYNOD_REQUIRES(mutex_) {
    const MutexUnlock unlocked(mutex_);
    target_->Log(level, text);
  }

  const std::shared_ptr<Logger> target_;
  const std::string prefix_;

  mutable Mutex mutex_;  // Never held across a call of the target.
  CondVar pushed_;
  CondVar passed_;
  std::deque<Line> lines_ SYNOD_GUARDED_BY(mutex_);  // Includes the line that the target has now.
  std::size_t bytes_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::uint64_t passed_lines_ SYNOD_GUARDED_BY(mutex_) = 0;
  std::uint64_t dropped_ SYNOD_GUARDED_BY(mutex_) = 0;
  bool closed_ SYNOD_GUARDED_BY(mutex_) = false;
};

Result<std::shared_ptr<QueuedLogger>> QueuedLogger::Start(std::shared_ptr<Logger> target,
                                                          std::string prefix) {
  if (std::get_deleter<QueuedLoggerDeleter>(target) != nullptr) {
    return std::static_pointer_cast<QueuedLogger>(target);
  }
  if (!target) target = std::make_shared<RawStandardError>();
  auto queue = std::make_shared<Queue>(std::move(target), std::move(prefix));
  try {
    return std::shared_ptr<QueuedLogger>(new QueuedLogger(std::move(queue)), QueuedLoggerDeleter());
  } catch (const std::system_error& error) {
    return Error(StatusCode::kIoError, "the system refused a thread for the log: ", error.what());
  }
}

QueuedLogger::QueuedLogger(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {
  const SignalsBlocked blocked;
  thread_ = std::thread([queue = queue_] {
    pthread_setname_np(pthread_self(), "synod-logger");
    queue->Run();
  });
}

QueuedLogger::~QueuedLogger() {
  Flush();
  queue_->Close() ? thread_.join() : thread_.detach();
}

bool QueuedLogger::TryLog(LogLevel level, std::string_view message) {
  return queue_->Push(level, message);
}

void QueuedLogger::Flush(std::chrono::seconds patience) { queue_->Flush(patience); }

std::uint64_t QueuedLogger::dropped_lines() const { return queue_->dropped(); }

}  // namespace synod
