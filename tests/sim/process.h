// One run of one node's program: its clock and its threads.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>

#include "base/runtime.h"
#include "base/wake_batch.h"
#include "node/api/node.h"
#include "sim/world.h"
#include "support/sim_file_system.h"

namespace synod::sim {

// The true time when a run begins.
inline constexpr WallTime kWallClockAtStart{std::chrono::hours(24 * 365 * 50)};

// How long a task waits for its turn: up to `usual`, and now and then up to `stall`.
struct Pace {
  Duration usual = std::chrono::microseconds(20);
  double stall_chance = 0;
  Duration stall{};
};

// What outlasts a process. It may be changed at any time, but a new drift makes a running clock
// jump.
struct Hardware {
  std::int64_t drift_ppm = 0;
  Duration wall_offset{};
  Pace threads;
  Duration round_delay{};  // The loop's tasks wait so much longer.
  Pace disk{.usual = std::chrono::microseconds(500)};
  Pace snapshots{.usual = std::chrono::microseconds(500)};
  bool syncs_block = false;  // Whether a sync also takes the disk's pace, while other threads run.
};

class Process;

// A task runs whole, at one instant, unless it calls Process::Block. Only a kDiskPool starts
// another meanwhile.
class SimExecutor final : public Executor {
 public:
  enum class Kind : std::uint8_t { kThread, kDiskThread, kPool, kDiskPool };

  SimExecutor(Process& process, Kind kind, WakeBatch* wake_ups = nullptr)
      : process_(process), kind_(kind), wake_ups_(wake_ups) {}

  bool Post(Task&& task) override;
  void PostAfter(Duration delay, Task task) override;
  WakeBatch* wake_ups() override { return wake_ups_; }

  // As ThreadPool::Stop: refuses new tasks, runs those already posted and drops the delayed ones.
  void Stop();

 private:
  friend class Process;

  bool UsesDisk() const { return kind_ == Kind::kDiskThread || kind_ == Kind::kDiskPool; }
  bool CanRun() const;
  void Drop();
  void Wake();
  void RunOne();

  Process& process_;
  const Kind kind_;
  WakeBatch* const wake_ups_;
  std::deque<Task> ready_;
  std::map<std::uint64_t, Task> delayed_;
  std::uint64_t timers_ = 0;
  bool waking_ = false;
  bool stopped_ = false;
};

// Made with std::make_shared, since the events that it has scheduled keep it alive.
class Process final : public Clock, public std::enable_shared_from_this<Process> {
 public:
  // `after_task` follows each task that an event runs.
  Process(World& world, const Hardware& hardware, Task after_task);

  Time Now() const override;
  std::chrono::system_clock::time_point WallTime() const override;
  bool Sleep(Duration duration) const override;

  // While it is paused nothing runs, and the clock goes on.
  void Pause();
  void Resume();
  bool paused() const { return paused_; }

  // While the disk hangs, no thread that uses it starts a task.
  void SetDiskHangs(bool hangs);

  // The time spent paused or with a stalled thread, the disk's aside. It excuses late callbacks.
  Duration lost_time() const;

  // Holds up the calling thread while the rest of the world runs. It must hold no lock that another
  // needs. Outside an executor's task, as during a start or a stop, it does nothing.
  void Block(Duration duration);
  void BlockOnSync();

  Runtime MakeRuntime(test::SimFileSystem& files, Transport& transport, std::uint64_t seed,
                      const Tuning& tuning);

  // As PNode::Stop, without a hand-over.
  Status StopCleanly(Node& node, Transport& transport);

  // Destroys every task unrun, and refuses new ones.
  void Kill();

  WakeBatch wake_ups;
  SimExecutor network{*this, SimExecutor::Kind::kThread};
  SimExecutor loop{*this, SimExecutor::Kind::kThread};
  SimExecutor writer{*this, SimExecutor::Kind::kDiskThread};
  SimExecutor background{*this, SimExecutor::Kind::kDiskThread};
  SimExecutor workers{*this, SimExecutor::Kind::kPool, &wake_ups};
  SimExecutor snapshots{*this, SimExecutor::Kind::kDiskPool};
  SimExecutor transfers{*this, SimExecutor::Kind::kDiskThread};
  SimExecutor sender{*this, SimExecutor::Kind::kThread};
  SimExecutor notifier{*this, SimExecutor::Kind::kThread, &wake_ups};
  SimExecutor events{*this, SimExecutor::Kind::kThread};

 private:
  friend class SimExecutor;

  std::array<SimExecutor*, 10> executors();
  Duration Draw(const Pace& pace);
  Duration ToTrueTime(Duration local) const;

  World& world_;
  const Hardware& hardware_;
  Task after_task_;
  const Duration clock_offset_;
  SimExecutor* running_ = nullptr;
  bool paused_ = false;
  bool disk_hangs_ = false;
  Duration paused_since_{};
  Duration lost_time_{};
};

}  // namespace synod::sim
