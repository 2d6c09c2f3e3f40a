#include "chaos/load.h"

#include <algorithm>
#include <chrono>

#include "chaos/cluster.h"

namespace synod::chaos {
namespace {

constexpr int kClientsPerHost = 2;
constexpr std::int64_t kBeat = 40 * kMillisecond;
constexpr std::size_t kOperationsPerKey = 150;
constexpr int kUnknownWritesPerKey = 4;

// Mostly verbs that build on the old value, because SET and DEL hide a lost write.
Verb ChooseVerb(std::uint64_t percent, bool counter) {
  if (percent < 40) return Verb::kGet;
  if (percent < 50) return Verb::kSet;
  if (percent < 55) return Verb::kDel;
  return counter ? Verb::kIncr : Verb::kAppend;
}

}  // namespace

std::int64_t Now() {
  using Clock = std::chrono::steady_clock;
  static const Clock::time_point start = Clock::now();
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start).count();
}

void SleepUntil(std::int64_t time) {
  std::this_thread::sleep_for(std::chrono::microseconds(time - Now()));
}

std::string KeyName(std::size_t key) { return "key" + std::to_string(key); }

Load::Load(std::uint64_t seed) : histories_(kKeysInUse) {
  for (std::size_t i = 0; i < kKeysInUse; ++i) keys_[i] = i;
  std::mt19937_64 random(seed);
  for (int i = 0; i < kTwinHost * kClientsPerHost; ++i) {
    clients_.emplace_back(&Load::RunClient, this, 1 + i % kTwinHost, random());
  }
}

void Load::Stop() {
  stopping_ = true;
  for (std::thread& client : clients_) client.join();
  clients_.clear();
}

void Load::RunClient(int node, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Connection connection(node);
  while (!stopping_) {
    // All clients call on the same beat, so that even a light load has races.
    SleepUntil((Now() / kBeat + 1) * kBeat);
    if (!connection.Open()) {
      SleepUntil(Now() + 2 * kBeat);
      continue;
    }
    CallAtRandom(connection, random);
    // A call right after a reply is the one that finds a replica behind.
    if (random() % 2 == 0 && connection.Open()) CallAtRandom(connection, random);
  }
}

void Load::CallAtRandom(Connection& connection, std::mt19937_64& random) {
  const std::size_t place = random() % kKeysInUse;
  const bool counter = place % 2 == 0;
  Operation operation;
  operation.verb = ChooseVerb(random() % 100, counter);

  std::unique_lock lock(mutex_);
  if (histories_[keys_[place]].size() >= kOperationsPerKey ||
      unknown_writes_[place] >= kUnknownWritesPerKey) {
    keys_[place] = histories_.size();
    unknown_writes_[place] = 0;
    histories_.emplace_back();
  }
  const std::size_t key = keys_[place];
  if (operation.verb == Verb::kSet || operation.verb == Verb::kAppend) {
    // No key lives long enough to count from one such number to the next.
    operation.argument = std::to_string(++values_) + (counter ? "000" : ",");
  }
  lock.unlock();

  const Outcome outcome = Call(connection, key, operation);

  lock.lock();
  ++counts_[static_cast<int>(operation.verb)][static_cast<int>(outcome)];
  if (outcome == Outcome::kUnknown && operation.verb != Verb::kGet && keys_[place] == key) {
    ++unknown_writes_[place];
  }
}

Outcome Load::Call(Connection& connection, std::size_t key, Operation operation) {
  std::vector<std::string> words{std::string(NameOf(operation.verb)), KeyName(key)};
  if (!operation.argument.empty()) words.push_back(operation.argument);
  operation.node = connection.node();

  std::unique_lock lock(mutex_);
  const std::size_t index = histories_[key].size();
  operation.called = Now();
  histories_[key].push_back(operation);
  lock.unlock();

  operation.reply = connection.Call(words);
  operation.returned = Now();

  lock.lock();
  histories_[key][index] = operation;
  return operation.outcome();
}

bool Load::Read(Connection& connection, std::size_t key) {
  return connection.Open() && Call(connection, key, Operation()) == Outcome::kSucceeded;
}

History Load::HistoryOf(std::size_t key) const {
  const std::lock_guard lock(mutex_);
  return histories_.at(key);
}

std::size_t Load::key_count() const {
  const std::lock_guard lock(mutex_);
  return histories_.size();
}

std::size_t Load::oldest_key_in_use() const {
  const std::lock_guard lock(mutex_);
  return *std::min_element(keys_.begin(), keys_.end());
}

std::uint64_t Load::Count(Verb verb, Outcome outcome) const {
  const std::lock_guard lock(mutex_);
  return counts_[static_cast<int>(verb)][static_cast<int>(outcome)];
}

std::uint64_t Load::Count(Outcome outcome) const {
  const std::lock_guard lock(mutex_);
  std::uint64_t sum = 0;
  for (const auto& of_verb : counts_) sum += of_verb[static_cast<int>(outcome)];
  return sum;
}

}  // namespace synod::chaos
