#include "group/format/checkpoint_stream.h"

#include <chrono>

#include "base/check.h"

namespace synod {
namespace {

constexpr std::size_t kStreamWindowBlocks = 8;
constexpr Duration kStreamPause = std::chrono::milliseconds(2);

}  // namespace

CheckpointStream::State CheckpointStream::state() const {
  const MutexLock lock(mutex_);
  return state_;
}

void CheckpointStream::Begin() {
  const MutexLock lock(mutex_);
  SYNOD_CHECK(!state_.begun);
  state_.begun = true;
}

void CheckpointStream::SetInstance(InstanceId instance) {
  const MutexLock lock(mutex_);
  state_.instance = instance;
}

Status CheckpointStream::Write(Value block, const std::atomic<bool>& halted) {
  MutexLock lock(mutex_);
  while (window_.size() >= kStreamWindowBlocks && !cancelled_) {
    lock.Unlock();
    const bool waited = !halted && clock_.Sleep(kStreamPause);
    lock.Lock();
    cancelled_ |= !waited;
  }
  if (cancelled_) return {StatusCode::kStopped, "the transfer has been called off"};
  window_.push_back(std::move(block));
  ++state_.blocks;
  lock.Unlock();
  on_change_();
  return Status::Ok();
}

void CheckpointStream::End(Written written) {
  const MutexLock lock(mutex_);
  SYNOD_CHECK(!state_.end);
  state_.end = std::move(written);
}

std::optional<Value> CheckpointStream::Block(std::uint64_t block) const {
  const MutexLock lock(mutex_);
  if (block < state_.stored || block - state_.stored >= window_.size()) return std::nullopt;
  return window_[block - state_.stored];
}

void CheckpointStream::OnStored(std::uint64_t blocks) {
  const MutexLock lock(mutex_);
  for (; state_.stored < blocks && !window_.empty(); window_.pop_front()) {
    state_.bytes += window_.front().size();
    ++state_.stored;
  }
}

void CheckpointStream::Cancel() {
  const MutexLock lock(mutex_);
  cancelled_ = true;
  window_.clear();
}

}  // namespace synod
