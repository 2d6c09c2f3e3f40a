#include "base/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace synod {
namespace {

// Returns the error, and leaves errno as it was, since a lock may be taken while that matters.
int CallFutex(const FutexWord* word, int operation, std::uint32_t value, const timespec* deadline,
              std::uint32_t bits) {
  const int before = errno;
  const bool failed = syscall(SYS_futex, word, operation, value, deadline, nullptr, bits) < 0;
  const int error = failed ? errno : 0;
  errno = before;
  return error;
}

}  // namespace

void FutexWait(const FutexWord& word, std::uint32_t expected, std::uint32_t bits) {
  CallFutex(&word, FUTEX_WAIT_BITSET_PRIVATE, expected, nullptr, bits);
}

bool FutexWaitUntil(const FutexWord& word, std::uint32_t expected,
                    std::chrono::steady_clock::time_point deadline) {
  if (deadline.time_since_epoch().count() < 0) return false;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline);
  const timespec at{seconds.time_since_epoch().count(),
                    std::chrono::nanoseconds(deadline - seconds).count()};
  return CallFutex(&word, FUTEX_WAIT_BITSET_PRIVATE, expected, &at, kAnyFutexBit) != ETIMEDOUT;
}

void FutexWake(const FutexWord* word, int count, std::uint32_t bits) {
  CallFutex(word, FUTEX_WAKE_BITSET_PRIVATE, count, nullptr, bits);
}

}  // namespace synod
