// Sleeping on a word of memory, for the locks and latches of this folder.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace synod {

using FutexWord = std::atomic<std::uint32_t>;

inline constexpr std::uint32_t kAnyFutexBit = ~std::uint32_t{0};

// Sleeps unless `word` differs from `expected`, until a FutexWake that shares one of `bits`. It may
// also return for no reason.
void FutexWait(const FutexWord& word, std::uint32_t expected, std::uint32_t bits = kAnyFutexBit);

// Likewise. False if `deadline` has passed.
bool FutexWaitUntil(const FutexWord& word, std::uint32_t expected,
                    std::chrono::steady_clock::time_point deadline);

// Wakes at most `count` sleepers. It only names the word, which may have been freed.
void FutexWake(const FutexWord* word, int count, std::uint32_t bits = kAnyFutexBit);

}  // namespace synod
