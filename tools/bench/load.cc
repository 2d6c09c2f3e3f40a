#include "bench/load.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <random>
#include <thread>

namespace bench {
namespace {

using Clock = std::chrono::steady_clock;

// One caller's values: the same random bytes, under a tag made of node, caller and a counter.
class Values {
 public:
  Values(synod::NodeId node, std::size_t caller, std::string bytes)
      : tag_(node.value() << 56 | caller << 36), bytes_(std::move(bytes)) {}

  std::string_view current() const { return bytes_; }
  std::string_view Next() {
    ++tag_;
    std::memcpy(bytes_.data(), &tag_, kTagBytes);
    return bytes_;
  }

 private:
  std::uint64_t tag_;
  std::string bytes_;
};

std::string RandomBytes(std::size_t size) {
  std::string bytes(std::max(size, kTagBytes), '\0');
  std::ranges::generate(bytes, std::mt19937(1));
  return bytes;
}

Tally CallUntil(Clock::time_point end, synod::PNode& node, const Load& load, std::size_t caller,
                const std::string& bytes) {
  Tally tally;
  Values values(node.id(), caller, bytes);
  std::mt19937 random(node.id().value() << 20 | caller);
  for (Clock::time_point start = Clock::now(); start < end;) {
    const std::uint64_t group = load.groups[random() % load.groups.size()];
    const auto receipt = node.Propose(synod::GroupId{group}, kLedgerSmid, values.Next());
    if (!receipt.ok()) {
      tally.failure = receipt.status().ToString();
      break;
    }
    const Clock::time_point now = Clock::now();
    tally.latencies.Add(now - start);
    tally.acknowledged[group].Add(receipt.value().position, values.current());
    start = now;
  }
  return tally;
}

Tally RunBlocking(synod::PNode& node, const Load& load) {
  const std::string bytes = RandomBytes(load.value_bytes);
  const Clock::time_point end = Clock::now() + std::chrono::seconds(load.seconds);
  std::vector<Tally> tallies(load.callers);
  std::vector<std::jthread> threads;
  threads.reserve(load.callers);
  for (std::size_t i = 0; i < load.callers; ++i) {
    threads.emplace_back([&, i] { tallies[i] = CallUntil(end, node, load, i, bytes); });
  }
  threads.clear();
  Tally total;
  for (const Tally& tally : tallies) total.Merge(tally);
  return total;
}

// Each completion proposes its caller's next value, all in one group.
class AsyncLoad {
 public:
  AsyncLoad(synod::PNode& node, const Load& load)
      : node_(node), group_(load.groups.at(0)), running_(load.callers) {
    const std::string bytes = RandomBytes(load.value_bytes);
    callers_.reserve(load.callers);
    for (std::size_t i = 0; i < load.callers; ++i) {
      callers_.push_back({Values(node.id(), i, bytes), i % kTimedEvery == 0});
    }
  }

  Tally Run(std::chrono::seconds duration) {
    const Clock::time_point end = Clock::now() + duration;
    for (Caller& caller : callers_) Propose(caller);
    std::this_thread::sleep_until(end);
    stopping_ = true;
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return running_ == 0; });
    return {{{group_.value(), acknowledged_}}, latencies_, failure_};
  }

 private:
  // Reading the clock for every value would show in the result.
  static constexpr std::size_t kTimedEvery = 16;

  struct Caller {
    Values values;
    bool timed;
    Clock::time_point start{};
  };

  void Propose(Caller& caller) {
    if (caller.timed) caller.start = Clock::now();
    node_.ProposeAsync(group_, kLedgerSmid, caller.values.Next(),
                       [this, &caller](const synod::Result<synod::Receipt>& receipt) {
                         Complete(caller, receipt);
                       });
  }

  void Complete(Caller& caller, const synod::Result<synod::Receipt>& receipt) {
    if (receipt.ok()) {
      if (caller.timed) latencies_.Add(Clock::now() - caller.start);
      acknowledged_.Add(receipt.value().position, caller.values.current());
      if (!stopping_.load(std::memory_order_relaxed)) return Propose(caller);
    }
    const std::lock_guard lock(mutex_);
    if (!receipt.ok() && failure_.empty()) failure_ = receipt.status().ToString();
    if (--running_ == 0) finished_.notify_one();
  }

  synod::PNode& node_;
  synod::GroupId group_;
  std::vector<Caller> callers_;
  std::atomic<bool> stopping_ = false;

  // A group's successes call back one after another, so these two need no lock.
  Ledger acknowledged_;
  Histogram latencies_;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::size_t running_;
  std::string failure_;
};

}  // namespace

Tally RunLoad(synod::PNode& node, const Load& load) {
  const auto now = [] { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); };
  const std::int64_t began = now();
  Tally tally = load.blocking ? RunBlocking(node, load)
                              : AsyncLoad(node, load).Run(std::chrono::seconds(load.seconds));
  tally.began = began;
  tally.ended = now();
  return tally;
}

}  // namespace bench
