#include "kv/sweeper.h"

#include <chrono>
#include <utility>

#include "kv/record.h"
#include "kv/store.h"

namespace kv {
namespace {

constexpr std::chrono::milliseconds kSweepInterval{100};

// How long a stuck group holds up the others, and a stop.
constexpr std::chrono::seconds kSweepTimeout{1};

}  // namespace

Sweeper::Sweeper(synod::PNode& node, std::shared_ptr<const Agenda> agenda)
    : node_(node), agenda_(std::move(agenda)), thread_([this] { Run(); }) {}

Sweeper::~Sweeper() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Sweeper::Run() {
  for (bool behind = false; behind || Pause(kSweepInterval);) {
    behind = false;
    for (const auto& [group, due] : agenda_->times()) {
      if (!node_.IsMaster(group)) continue;
      const auto time = node_.GetGroupTime(group);
      if (!time.ok() || SinceEpoch(time.value()) <= due) continue;
      if (!Pause({})) return;
      behind |= Sweep(group, SinceEpoch(time.value()));
    }
  }
}

// Whatever fails stays on the agenda.
bool Sweeper::Sweep(synod::GroupId group, Millis now) {
  const auto needed = [this, group, now] {
    const synod::Result<bool> answer = node_.ReadWith<Store>(
        group, kStoreSmid, [now](Store& store) { return store.NeedsSweep(now); },
        {.timeout = kSweepTimeout, .consistency = synod::Consistency::kLocal});
    return answer.ok() && answer.value();
  };
  const std::string sweep = Encode({Kind::kSweep, {}});
  return needed() && node_.Propose(group, kStoreSmid, sweep, {.timeout = kSweepTimeout}).ok() &&
         needed();
}

bool Sweeper::Pause(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  return !wake_.wait_for(lock, time, [this] { return stopping_; });
}

}  // namespace kv
