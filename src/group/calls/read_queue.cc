#include "group/calls/read_queue.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {

// Removes the reads for which `ends` is true, and returns their callbacks. Each takes its read's
// visitor along: users' destructors must run neither under the mutex nor on the loop.
std::vector<ReadCallback> ReadQueue::Remove(const auto& ends) {
  std::vector<ReadCallback> ended;
  first_deadline_ = kNever;
  const auto end_or_keep = [&](PendingRead& read) SYNOD_REQUIRES(mutex_) {
    if (!ends(read)) {
      first_deadline_ = std::min(first_deadline_, read.deadline);
      return;
    }
    env_.calls.Return(read.cost());
    ended.emplace_back([done = std::move(read.done),
                        visitor = std::move(read.visitor)](Result<std::string> failure) mutable {
      if (done) done(std::move(failure));
    });
  };
  for (PendingRead& read : unconfirmed_) end_or_keep(read);
  std::erase_if(unconfirmed_, ends);
  if (confirmed_->empty()) return ended;
  for (auto& [after, read] : confirmed_.Edit()) end_or_keep(read);
  std::erase_if(confirmed_.Edit(), [&](const auto& entry) { return ends(entry.second); });
  return ended;
}

void ReadQueue::Add(PendingRead read, bool confirmed) {
  MutexLock lock(mutex_);
  Status refusal = state_ == State::kSuspended && read.log_suffices ? Status::Ok() : refusal_;
  if (refusal.ok() && !env_.calls.TryTake(read.cost())) {
    refusal = CallsOverBudget();
  }
  if (!refusal.ok()) {
    lock.Unlock();
    return env_.services.notifier.Refuse(std::move(read.done), std::move(refusal));
  }
  first_deadline_ = std::min(first_deadline_, read.deadline);
  read.after = std::max(read.after, floor_);
  bool wake = !std::exchange(watched_, true);
  if (confirmed) {
    const Position after = read.after;
    confirmed_.Edit().emplace(after, std::move(read));
  } else {
    wake |= unconfirmed_.empty() || unconfirmed_.back().generation <= sealed_;
    read.generation = sealed_ + 1;
    unconfirmed_.push_back(std::move(read));
  }
  lock.Unlock();
  if (wake) env_.scheduler.Wake(group_);
}

std::optional<std::uint64_t> ReadQueue::Seal(bool again) {
  const MutexLock lock(mutex_);
  if (unconfirmed_.empty() || (unconfirmed_.back().generation <= sealed_ && !again)) {
    return std::nullopt;
  }
  return ++sealed_;
}

void ReadQueue::Confirm(std::uint64_t generation, InstanceId instance) {
  const MutexLock lock(mutex_);
  auto read = unconfirmed_.begin();
  for (; read != unconfirmed_.end() && read->generation <= generation; ++read) {
    const Position after = read->after = std::max(read->after, EndOf(instance));
    read->generation = 0;
    confirmed_.Edit().emplace_hint(confirmed_->end(), after, std::move(*read));
  }
  unconfirmed_.erase(unconfirmed_.begin(), read);
  if (unconfirmed_.empty()) unconfirmed_.shrink_to_fit();
}

bool ReadQueue::Watch() {
  const MutexLock lock(mutex_);
  watched_ = !unconfirmed_.empty() || !confirmed_->empty();
  return watched_;
}

void ReadQueue::Tick(Time now, const Status& trouble) {
  MutexLock lock(mutex_);
  if (now < first_deadline_) return;
  std::vector<ReadCallback> expired = Expire(now);
  lock.Unlock();
  if (expired.empty()) return;
  ReportLater(std::move(expired),
              Error(StatusCode::kDeadlineExceeded, "the read of group ", group_, " timed out",
                    peers_.WhyNotFounded(), trouble.ok() ? "" : ": ", trouble.message()));
}

void ReadQueue::Abandon(const Status& why) {
  MutexLock lock(mutex_);
  std::vector<ReadCallback> ended = Expire(kNever);
  lock.Unlock();
  if (!ended.empty()) ReportLater(std::move(ended), why);
}

void ReadQueue::ReportLater(std::vector<ReadCallback> ended, Result<std::string> answer) {
  env_.services.notifier.Post([this, pin = env_.scheduler.Pin(group_), ended = std::move(ended),
                               answer = std::move(answer)]() mutable {
    for (ReadCallback& done : ended) env_.services.notifier.Call(done, answer);
  });
}

bool ReadQueue::HasReady(Position executed) const {
  const MutexLock lock(mutex_);
  return !confirmed_->empty() && confirmed_->begin()->first <= executed;
}

std::optional<PendingRead> ReadQueue::TakeReady(Position executed) {
  const MutexLock lock(mutex_);
  if (confirmed_->empty() || confirmed_->begin()->first > executed) return std::nullopt;
  env_.calls.Return(confirmed_->begin()->second.cost());
  return std::move(confirmed_.Edit().extract(confirmed_->begin()).mapped());
}

void ReadQueue::Close(const Status& why) {
  MutexLock lock(mutex_);
  if (std::exchange(state_, State::kClosed) != State::kClosed) refusal_ = why;
  std::vector<ReadCallback> ended = Expire(kNever);
  lock.Unlock();
  for (ReadCallback& done : ended) env_.services.notifier.Call(done, why);
}

void ReadQueue::Suspend(const Status& why) {
  SYNOD_CHECK(!why.ok());
  MutexLock lock(mutex_);
  state_ = State::kSuspended;
  refusal_ = why;
  std::vector<ReadCallback> ended =
      Remove([](const PendingRead& read) { return !read.log_suffices; });
  lock.Unlock();
  for (ReadCallback& done : ended) env_.services.notifier.Call(done, why);
}

void ReadQueue::AnswerFromLog(InstanceId chosen) {
  MutexLock lock(mutex_);
  if (state_ != State::kSuspended) return;
  std::vector<ReadCallback> ended = Remove(
      [&](const PendingRead& read) { return read.generation == 0 && read.after <= EndOf(chosen); });
  lock.Unlock();
  if (!ended.empty()) ReportLater(std::move(ended), std::string());
}

void ReadQueue::Resume(Position floor) {
  const MutexLock lock(mutex_);
  SYNOD_CHECK(state_ != State::kOpen);
  state_ = State::kOpen;
  refusal_ = Status::Ok();
  floor_ = std::max(floor_, floor);
}

std::vector<ReadCallback> ReadQueue::Expire(Time now) {
  return Remove([now](const PendingRead& read) { return read.deadline <= now; });
}

}  // namespace synod
