#include "bench/load.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

#include "bench/clock.h"
#include "bench/open_loop.h"
#include "bench/values.h"

namespace bench {
namespace {

synod::Status ProposeOnce(synod::PNode& node, synod::GroupId group, Values& values,
                          Ledger& acknowledged) {
  const auto receipt = node.Propose(group, kLedgerSmid, values.Next());
  if (!receipt.ok()) return receipt.status();
  acknowledged.Add(receipt.value().position, values.current());
  return synod::Status::Ok();
}

synod::Status ReadOnce(synod::PNode& node, synod::GroupId group, const Load& load, Tally& tally) {
  const auto answer = node.Read(group, kLedgerSmid, "");
  if (!answer.ok()) return answer.status();
  const auto found = load.expected.find(group.value());
  const std::string count = std::to_string(found == load.expected.end() ? 0 : found->second.count);
  if (answer.value() != count) {
    return {synod::StatusCode::kCorruption, "a read saw " + answer.value() + " values of " + count};
  }
  ++tally.reads;
  return synod::Status::Ok();
}

Tally CallUntil(Clock::time_point end, synod::PNode& node, const Load& load, std::size_t caller,
                const std::string& bytes) {
  Tally tally;
  Values values(node.id(), caller, bytes);
  std::minstd_rand random(node.id().value() << 20 | caller);  // Small, to spare the cache.
  std::vector<Ledger> acknowledged(load.groups.size());
  const bool paced = load.per_second > 0;
  Clock::time_point start = Clock::now();
  Clock::time_point due = start;
  do {
    if (paced) {
      due += Seconds(std::exponential_distribution(load.per_second)(random));
      if (due >= end) break;
      std::this_thread::sleep_until(due);
      start = Clock::now();
    }
    const std::size_t index = random() % load.groups.size();
    const synod::GroupId group{load.groups[index]};
    const synod::Status status = load.reading
                                     ? ReadOnce(node, group, load, tally)
                                     : ProposeOnce(node, group, values, acknowledged[index]);
    const Clock::time_point now = Clock::now();
    tally.latencies.Add(now - start);
    if (!status.ok()) tally.Fail(group, status);
    start = now;
  } while (start < end && (paced || tally.failures == 0));
  for (std::size_t i = 0; i < acknowledged.size(); ++i) {
    if (acknowledged[i].count > 0) tally.acknowledged[load.groups[i]] = acknowledged[i];
  }
  return tally;
}

Tally RunBlocking(synod::PNode& node, const Load& load) {
  const std::string bytes = RandomBytes(load.value_bytes);
  const Clock::time_point end = Clock::now() + Seconds(load.seconds);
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

// Each completion proposes its caller's next value. The callers are spread evenly over the groups.
class AsyncLoad {
 public:
  AsyncLoad(synod::PNode& node, const Load& load)
      : node_(node), groups_(load.groups), ledgers_(groups_.size()), running_(load.callers) {
    const std::string bytes = RandomBytes(load.value_bytes);
    callers_.reserve(load.callers);
    for (std::size_t i = 0; i < load.callers; ++i) {
      callers_.push_back(
          {Values(node.id(), i, bytes), i * groups_.size() / load.callers, i % kTimedEvery == 0});
    }
  }

  Tally Run(std::chrono::nanoseconds duration) {
    const Clock::time_point end = Clock::now() + duration;
    for (Caller& caller : callers_) Propose(caller);
    std::this_thread::sleep_until(end);
    stopping_ = true;
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return running_ == 0; });
    for (std::size_t i = 0; i < groups_.size(); ++i) tally_.acknowledged[groups_[i]] = ledgers_[i];
    return tally_;
  }

 private:
  // Reading the clock for every value would show in the result.
  static constexpr std::size_t kTimedEvery = 16;

  struct Caller {
    Values values;
    std::size_t lane;  // Into groups_ and ledgers_.
    bool timed;
    Clock::time_point start{};
  };

  synod::GroupId GroupOf(const Caller& caller) const {
    return synod::GroupId{groups_[caller.lane]};
  }

  void Propose(Caller& caller) {
    if (caller.timed) caller.start = Clock::now();
    node_.ProposeAsync(GroupOf(caller), kLedgerSmid, caller.values.Next(),
                       [this, &caller](const synod::Result<synod::Receipt>& receipt) {
                         Complete(caller, receipt);
                       });
  }

  void Complete(Caller& caller, const synod::Result<synod::Receipt>& receipt) {
    if (receipt.ok()) {
      if (caller.timed) {
        const Clock::duration latency = Clock::now() - caller.start;
        const std::lock_guard lock(mutex_);
        tally_.latencies.Add(latency);
      }
      ledgers_[caller.lane].Add(receipt.value().position, caller.values.current());
      if (!stopping_.load(std::memory_order_relaxed)) return Propose(caller);
    }
    const std::lock_guard lock(mutex_);
    if (!receipt.ok()) tally_.Fail(GroupOf(caller), receipt.status());
    if (--running_ == 0) finished_.notify_one();
  }

  synod::PNode& node_;
  const std::vector<std::uint64_t> groups_;
  std::vector<Caller> callers_;
  std::atomic<bool> stopping_ = false;

  // A group's successes call back one after another, so these need no lock.
  std::vector<Ledger> ledgers_;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::size_t running_;
  Tally tally_;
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
        node_.ProposeAsync(synod::GroupId{stream_.group}, kLedgerSmid, proposed_.Next(),
                           [this](const auto& receipt) { Complete(receipt); });
      }
    }
    while (ended_ < sent) std::this_thread::sleep_for(kTick);
    Tally tally;
    tally.acknowledged[stream_.group] = acknowledged_;
    tally.failure = failure_;
    return tally;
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
    if (load.blocking) return RunBlocking(node, load);
    if (load.per_second > 0) return RunOpenLoop(node, load);
    return AsyncLoad(node, load).Run(Seconds(load.seconds));
  });
}

Tally RunStream(synod::PNode& node, const Stream& stream, const std::stop_token& stop) {
  return Timed([&] { return StreamLoad(node, stream).Run(stop); });
}

}  // namespace bench
