#include "base/wake_batch.h"

#include <climits>
#include <utility>

#include "base/futex.h"

namespace synod {
namespace {

constexpr std::uint32_t kBits = 32;

struct alignas(64) Futex {
  FutexWord wakes = 0;
};

// They are never freed, so a waker needs nothing of a waiter that has already gone.
std::array<Futex, kBits> futexes;
std::atomic<std::uint32_t> seats_taken = 0;

thread_local WakeBatch* current_batch = nullptr;

std::uint32_t OwnSeat() {
  thread_local const std::uint32_t seat = seats_taken++ % (futexes.size() * kBits);
  return seat;
}

void WakeSleepers(std::size_t futex, std::uint32_t mask) {
  ++futexes[futex].wakes;
  FutexWake(&futexes[futex].wakes, INT_MAX, mask);
}

}  // namespace

WakeBatch::Scope::Scope(WakeBatch* batch) : outer_(std::exchange(current_batch, batch)) {}

WakeBatch::Scope::~Scope() { current_batch = outer_; }

WakeBatch* WakeBatch::Current() { return current_batch; }

void WakeBatch::Add(Task wake) {
  const MutexLock lock(mutex_);
  tasks_.push_back(std::move(wake));
  empty_.store(false, std::memory_order_release);
}

void WakeBatch::Send() {
  static_assert(kFutexes == futexes.size());
  if (empty()) return;
  MutexLock lock(mutex_);
  const Masks sleepers = std::exchange(sleepers_, {});
  std::vector<Task> tasks = std::exchange(tasks_, {});
  empty_.store(true, std::memory_order_release);
  lock.Unlock();

  const Scope at_once(nullptr);
  for (std::size_t futex = 0; futex < kFutexes; ++futex) {
    if (sleepers[futex] != 0) WakeSleepers(futex, sleepers[futex]);
  }
  for (Task& task : tasks) task();
}

void WakeBatch::Close() {
  {
    const MutexLock lock(mutex_);
    closed_ = true;
  }
  Send();
}

Latch::Latch() : seat_(OwnSeat()) {}

void Latch::Open() {
  const std::size_t futex = seat_ / kBits;
  const std::uint32_t bit = std::uint32_t{1} << seat_ % kBits;
  open_.store(true, std::memory_order_release);
  WakeBatch* const batch = current_batch;
  if (batch == nullptr) return WakeSleepers(futex, bit);
  const MutexLock lock(batch->mutex_);
  if (batch->closed_) return WakeSleepers(futex, bit);
  batch->sleepers_[futex] |= bit;
  batch->empty_.store(false, std::memory_order_release);
}

// No wake-up is lost. If Open comes after `open_` is read, then the count rises after it was read,
// and the kernel either refuses to sleep on the old count or wakes this thread.
void Latch::Wait() const {
  const FutexWord& wakes = futexes[seat_ / kBits].wakes;
  for (std::uint32_t seen = wakes; !open_.load(std::memory_order_acquire); seen = wakes) {
    FutexWait(wakes, seen, std::uint32_t{1} << seat_ % kBits);
  }
}

}  // namespace synod
