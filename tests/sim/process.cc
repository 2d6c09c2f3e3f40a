#include "sim/process.h"

#include <algorithm>
#include <utility>

#include "support/map_index_store.h"

namespace synod::sim {
namespace {

using std::chrono::hours;

constexpr std::int64_t kMillion = 1'000'000;
constexpr Duration kLongestTimer = hours(24);

}  // namespace

bool SimExecutor::Post(Task&& task) {
  if (stopped_) return false;
  ready_.push_back(std::move(task));
  Wake();
  return true;
}

void SimExecutor::PostAfter(Duration delay, Task task) {
  if (stopped_) return;
  delayed_.emplace(++timers_, std::move(task));
  process_.world_.Schedule(process_.ToTrueTime(std::clamp(delay, Duration{}, kLongestTimer)),
                           [this, timer = timers_, alive = process_.shared_from_this()] {
                             auto due = delayed_.extract(timer);
                             if (due) Post(std::move(due.mapped()));
                           });
}

void SimExecutor::Stop() {
  stopped_ = true;
  while (!ready_.empty()) RunOne();
  Drop();
}

bool SimExecutor::CanRun() const {
  return !ready_.empty() && !process_.paused_ && !(process_.disk_hangs_ && UsesDisk());
}

void SimExecutor::Drop() {
  stopped_ = true;
  ready_.clear();
  delayed_.clear();
}

void SimExecutor::Wake() {
  if (waking_ || !CanRun()) return;
  const Hardware& hardware = process_.hardware_;
  const Pace& disk_pace = kind_ == Kind::kDiskPool ? hardware.snapshots : hardware.disk;
  const Duration delay = process_.Draw(UsesDisk() ? disk_pace : hardware.threads) +
                         (this == &process_.loop ? hardware.round_delay : Duration{});
  waking_ = true;
  process_.world_.Schedule(delay, [this, alive = process_.shared_from_this()] {
    const bool runs = CanRun();
    process_.running_ = this;
    if (kind_ == Kind::kDiskPool) waking_ = false;
    if (runs) RunOne();
    process_.running_ = nullptr;
    if (kind_ != Kind::kDiskPool) waking_ = false;
    Wake();
    if (runs) process_.after_task_();
  });
}

void SimExecutor::RunOne() {
  const bool pool = kind_ == Kind::kPool || kind_ == Kind::kDiskPool;
  const std::size_t index = pool ? process_.world_.random().Below(ready_.size()) : 0;
  const auto next = ready_.begin() + static_cast<std::ptrdiff_t>(index);
  Task task = std::move(*next);
  ready_.erase(next);
  if (kind_ == Kind::kDiskPool && !stopped_) Wake();
  {
    const WakeBatch::Scope scope(wake_ups_);
    task();
  }
  if (wake_ups_ == nullptr || wake_ups_->empty()) return;
  if (ready_.empty() || process_.world_.random().Chance(0.5)) return wake_ups_->Send();
  process_.world_.Count("wake-ups put off");
}

Process::Process(World& world, const Hardware& hardware, Task after_task)
    : world_(world),
      hardware_(hardware),
      after_task_(std::move(after_task)),
      clock_offset_(std::chrono::seconds(1) + world.random().UpTo(hours(1000))) {}

Time Process::Now() const {
  return Time(clock_offset_ + world_.now() + world_.now() * hardware_.drift_ppm / kMillion);
}

std::chrono::system_clock::time_point Process::WallTime() const {
  return kWallClockAtStart + hardware_.wall_offset + world_.now();
}

// Time stands still while an event that must run alone is due.
bool Process::Sleep(Duration duration) const {
  const Duration end = world_.now() + duration;
  const_cast<Process*>(this)->Block(duration);
  return world_.now() >= end;
}

void Process::Pause() {
  if (!std::exchange(paused_, true)) paused_since_ = world_.now();
}

void Process::Resume() {
  lost_time_ = lost_time();
  paused_ = false;
  for (SimExecutor* executor : executors()) executor->Wake();
}

void Process::SetDiskHangs(bool hangs) {
  disk_hangs_ = hangs;
  for (SimExecutor* executor : executors()) executor->Wake();
}

Duration Process::lost_time() const {
  return lost_time_ + (paused_ ? world_.now() - paused_since_ : Duration{});
}

void Process::Block(Duration duration) {
  if (running_ == nullptr || duration == Duration{}) return;
  SimExecutor* const blocked = std::exchange(running_, nullptr);
  const Duration start = world_.now();
  const WakeBatch::Scope other_threads(nullptr);
  world_.Elapse(duration);
  if (!blocked->UsesDisk()) lost_time_ += world_.now() - start;
  running_ = blocked;
}

void Process::BlockOnSync() {
  if (!hardware_.syncs_block || running_ == nullptr) return;
  world_.Count("sync beside other threads");
  Block(Draw(hardware_.disk));
}

Runtime Process::MakeRuntime(test::SimFileSystem& files, Transport& transport, std::uint64_t seed,
                             const Tuning& tuning) {
  return {*this,
          files,
          transport,
          loop,
          writer,
          background,
          workers,
          notifier,
          events,
          snapshots,
          transfers,
          sender,
          test::MapIndexOpener(files),
          seed,
          tuning};
}

Status Process::StopCleanly(Node& node, Transport& transport) {
  node.Halt();
  transport.Stop();
  for (SimExecutor* executor : {&loop, &sender, &workers, &snapshots, &transfers, &events, &writer,
                                &background, &notifier}) {
    executor->Stop();
  }
  return node.Close();
}

void Process::Kill() {
  for (SimExecutor* executor : executors()) executor->stopped_ = true;
  for (SimExecutor* executor : executors()) executor->Drop();
}

std::array<SimExecutor*, 10> Process::executors() {
  return {&network,   &loop,      &writer,   &background, &workers,
          &snapshots, &transfers, &notifier, &events,     &sender};
}

Duration Process::Draw(const Pace& pace) {
  if (!world_.random().Chance(pace.stall_chance)) return world_.random().UpTo(pace.usual);
  const Duration stall = world_.random().UpTo(pace.stall);
  const bool disk = &pace != &hardware_.threads;
  world_.Count(disk ? "fault: disk stall" : "fault: thread stall");
  if (!disk) lost_time_ += stall;
  return stall;
}

// Rounds up, so that no timer fires early.
Duration Process::ToTrueTime(Duration local) const {
  return local - local * hardware_.drift_ppm / (kMillion + hardware_.drift_ppm) + Duration(2);
}

}  // namespace synod::sim
