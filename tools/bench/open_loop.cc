#include "bench/open_loop.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "bench/clock.h"
#include "bench/values.h"

namespace bench {
namespace {

class OpenLoop {
 public:
  OpenLoop(synod::PNode& node, const Load& load)
      : node_(node),
        group_(load.groups.at(0)),
        per_second_(load.per_second),
        proposed_(node.id(), 0, RandomBytes(load.value_bytes)),
        completed_(proposed_),
        end_(start_ + Seconds(load.seconds)) {}

  Tally Run() {
    std::uint64_t offered = 0;
    for (Clock::time_point now = start_; now < end_; now = Clock::now()) {
      if (Due(offered) > now) {
        std::this_thread::sleep_for(kTick);
        continue;
      }
      node_.ProposeAsync(
          group_, kLedgerSmid, proposed_.At(offered),
          [this, offered, now](const auto& receipt) { Complete(offered, now, receipt); });
      ++offered;
    }
    while (ended_ < offered) std::this_thread::sleep_for(kTick);
    successes_.Merge(failures_);
    successes_.offered = offered;
    return successes_;
  }

 private:
  // Waking for every value would take much of a core.
  static constexpr std::chrono::microseconds kTick{200};

  Clock::time_point Due(std::uint64_t number) const {
    return start_ + Seconds(static_cast<double>(number) / per_second_);
  }

  void Complete(std::uint64_t number, Clock::time_point called,
                const synod::Result<synod::Receipt>& receipt) {
    const Clock::time_point now = Clock::now();
    if (receipt.ok()) {
      successes_.latencies.Add(now - Due(number));
      successes_.acknowledged[group_.value()].Add(receipt.value().position, completed_.At(number));
      if (now < end_) ++successes_.served;
    } else {
      const std::lock_guard lock(mutex_);
      failures_.Fail(group_, receipt.status());
      if (receipt.status().overloaded()) failures_.refusals.Add(now - called);
    }
    ++ended_;  // Last, because Run may then return.
  }

  synod::PNode& node_;
  const synod::GroupId group_;
  const double per_second_;
  Values proposed_;

  // A group's successes call back one after another, so these two need no lock.
  Values completed_;
  Tally successes_;

  std::mutex mutex_;
  Tally failures_;

  std::atomic<std::uint64_t> ended_ = 0;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point end_;
};

}  // namespace

Tally RunOpenLoop(synod::PNode& node, const Load& load) { return OpenLoop(node, load).Run(); }

}  // namespace bench
