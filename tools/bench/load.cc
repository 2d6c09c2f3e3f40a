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

class StreamLoad {
 public:
  StreamLoad(synod::PNode& node, const Stream& stream)
      : node_(node),
        stream_(stream),
        window_(std::min(kWindowValues, 1 + kWindowBytes / stream.value_bytes)),
        proposed_(node.id(), 0, RandomBytes(stream.value_bytes)),
        completed_(proposed_) {}

  Tally Run(const std::stop_token& stop) {
    const Clock::time_point start = Clock::now();
    std::uint64_t sent = 0;
    while (!stop.stop_requested() && !failed_ && (stream_.count == 0 || sent < stream_.count)) {
      const std::uint64_t due = Due(Clock::now() - start);
      if (sent >= due) std::this_thread::sleep_for(kTick);
      for (; sent < due; ++sent) {
        node_.ProposeAsync(synod::GroupId{0}, kLedgerSmid, proposed_.Next(),
                           [this](const auto& receipt) { Complete(receipt); });
      }
    }
    while (ended_ < sent) std::this_thread::sleep_for(kTick);
    return {{{0, acknowledged_}}, {}, failure_};
  }

 private:
  static constexpr std::size_t kWindowValues = 16384;
  static constexpr std::size_t kWindowBytes = std::size_t{4} << 20;
  static constexpr std::chrono::microseconds kTick{500};

  // How many values should have been proposed by now.
  std::uint64_t Due(std::chrono::duration<double> elapsed) const {
    std::uint64_t due = ended_ + window_;
    if (stream_.count > 0) due = std::min(due, stream_.count);
    if (stream_.per_second == 0) return due;
    return std::min(due, 1 + static_cast<std::uint64_t>(elapsed.count() * stream_.per_second));
  }

  void Complete(const synod::Result<synod::Receipt>& receipt) {
    if (receipt.ok()) {
      acknowledged_.Add(receipt.value().position, completed_.Next());
    } else if (!failed_.exchange(true)) {
      failure_ = receipt.status().ToString();
    }
    ++ended_;  // Last, because Run may then return.
  }

  synod::PNode& node_;
  const Stream stream_;
  const std::size_t window_;
  Values proposed_;

  // Successes call back one after another and in order, so these two need no lock.
  Values completed_;
  Ledger acknowledged_;

  std::atomic<std::uint64_t> ended_ = 0;
  std::atomic<bool> failed_ = false;
  std::string failure_;
};

template <typename Run>
Tally Timed(Run run) {
  const auto now = [] { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); };
  const std::int64_t began = now();
  Tally tally = run();
  tally.began = began;
  tally.ended = now();
  return tally;
}

}  // namespace

Tally RunLoad(synod::PNode& node, const Load& load) {
  return Timed([&] {
    return load.blocking ? RunBlocking(node, load)
                         : AsyncLoad(node, load).Run(std::chrono::seconds(load.seconds));
  });
}

Tally RunStream(synod::PNode& node, const Stream& stream, const std::stop_token& stop) {
  return Timed([&] { return StreamLoad(node, stream).Run(stop); });
}

}  // namespace bench
