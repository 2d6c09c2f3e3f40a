// The clients, and the record of what they saw.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "chaos/checker.h"
#include "chaos/connection.h"

namespace synod::chaos {

inline constexpr std::int64_t kMillisecond = 1000;
inline constexpr std::int64_t kSecond = 1000 * kMillisecond;

// Microseconds since the first call, on the monotonic clock.
std::int64_t Now();
void SleepUntil(std::int64_t time);

// Keys are numbered from 0. A few are in use at a time, and each is retired while its history is
// still quick to check.
class Load {
 public:
  // Starts clients on every host.
  explicit Load(std::uint64_t seed);
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() { Stop(); }

  void Stop();

  // A GET that goes into the history. False unless it succeeded.
  bool Read(Connection& connection, std::size_t key);

  // Calls under way appear as unknown, so this can be checked at any time.
  History HistoryOf(std::size_t key) const;

  std::size_t key_count() const;
  std::size_t oldest_key_in_use() const;

  // Of the clients alone, without Read.
  std::uint64_t Count(Verb verb, Outcome outcome) const;
  std::uint64_t Count(Outcome outcome) const;

 private:
  static constexpr std::size_t kKeysInUse = 6;

  void RunClient(int node, std::uint64_t seed);
  void CallAtRandom(Connection& connection, std::mt19937_64& random);
  Outcome Call(Connection& connection, std::size_t key, Operation operation);

  mutable std::mutex mutex_;
  std::vector<History> histories_;
  std::array<std::size_t, kKeysInUse> keys_{};  // Counters at even places, text at odd ones.
  std::array<int, kKeysInUse> unknown_writes_{};
  std::uint64_t values_ = 0;
  std::array<std::array<std::uint64_t, 3>, 5> counts_{};  // By verb and outcome.
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> clients_;
};

std::string KeyName(std::size_t key);

}  // namespace synod::chaos
