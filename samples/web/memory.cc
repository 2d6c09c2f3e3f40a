#include "web/memory.h"

#include <malloc.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "web/refusal.h"

namespace web {
namespace {

using std::chrono::steady_clock;

constexpr std::size_t kTrimBytes = std::size_t{4} << 20;
constexpr std::chrono::seconds kLongestStall{2};
constexpr std::chrono::milliseconds kStallCheck{100};

}  // namespace

void MemoryPool::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  freed_.notify_all();
}

bool MemoryPool::Fits(const MemoryShare& share, std::size_t bytes) const {
  const std::size_t others = total_ - share.held_;
  return others == 0 || others + bytes <= limit_;
}

void MemoryPool::Assign(MemoryShare& share, std::size_t bytes) {
  if (bytes < share.held_) freed_.notify_all();
  total_ = total_ - std::exchange(share.held_, bytes) + bytes;
  if (bytes > 0) {
    holders_.insert(&share);
  } else {
    holders_.erase(&share);
  }
}

// The longest stall goes first. Each connection's own thread then frees its share.
void MemoryPool::DropStalled(std::size_t wanted) {
  const steady_clock::time_point cutoff = steady_clock::now() - kLongestStall;
  std::size_t staying = total_;
  std::vector<MemoryShare*> stalled;
  for (MemoryShare* share : holders_) {
    if (share->dropped_) {
      staying -= share->held_;
    } else if (share->waiting_since_ && *share->waiting_since_ < cutoff) {
      stalled.push_back(share);
    }
  }
  std::ranges::sort(stalled, {}, [](const MemoryShare* share) { return *share->waiting_since_; });
  for (MemoryShare* share : stalled) {
    if (staying + wanted <= limit_) return;
    shutdown(share->socket_, SHUT_RDWR);
    share->dropped_ = true;
    staying -= share->held_;
  }
}

bool MemoryShare::TryAdd(std::size_t bytes) {
  used_ += bytes;
  if (used_ <= std::max(held_, kAllowanceBytes)) return true;
  const std::lock_guard lock(pool_.mutex_);
  if (!pool_.Fits(*this, used_)) return false;
  pool_.Assign(*this, used_);
  return true;
}

void MemoryShare::AwaitRoom(std::chrono::milliseconds timeout) {
  const steady_clock::time_point deadline = steady_clock::now() + timeout;
  const std::size_t wanted = std::exchange(used_, 0);
  std::unique_lock lock(pool_.mutex_);
  pool_.Assign(*this, 0);
  while (!pool_.Fits(*this, wanted)) {
    if (pool_.closed_ || steady_clock::now() >= deadline) {
      throw Refusal("other clients take all of --client_memory; try again", 503);
    }
    pool_.DropStalled(wanted);
    pool_.freed_.wait_for(lock, kStallCheck);
  }
  pool_.Assign(*this, wanted);
}

void MemoryShare::Set(std::size_t bytes) {
  used_ = bytes;
  const std::size_t counted = bytes > kAllowanceBytes ? bytes : 0;
  if (counted == held_) return;
  std::unique_lock lock(pool_.mutex_);
  if (held_ > counted + kTrimBytes && pool_.total_ > pool_.limit_ / 2) {
    // Threads have heaps of their own, and each would keep as much as its largest request took.
    lock.unlock();
    malloc_trim(0);
    lock.lock();
  }
  if (counted > held_ && !pool_.Fits(*this, counted)) pool_.DropStalled(counted - held_);
  pool_.Assign(*this, counted);
}

void MemoryShare::set_waits_for_client(bool waits) {
  const std::lock_guard lock(pool_.mutex_);
  waiting_since_ = waits ? std::optional(steady_clock::now()) : std::nullopt;
}

}  // namespace web
