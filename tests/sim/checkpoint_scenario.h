// The fixture of the scripted tests of checkpoints, transfers and failing disks.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "sim/scenario.h"

namespace synod::sim {

class CheckpointScenario : public Scenario {
 protected:
  using Counts = std::array<std::uint64_t, kSmids>;

  // One machine of each kind that has snapshots. It takes checkpoints on demand only, and keeps no
  // log before them.
  static Config OnDemand() {
    using enum MachineKind;
    return {.checkpoints = {.retain_bytes = 0, .transfer_timeout = std::chrono::seconds(2)},
            .tuning = {.page_bytes = 4 * kKiB},
            .segment_bytes = 64 * kKiB,
            .machines = {kInMemory, kWritesEachCommand, kWritesEachBatch}};
  }

  // Commits one value after another, to each machine in turn.
  void Write(Host& host, int values, GroupId group = kGroup, std::size_t bytes = 8) {
    for (int index = 0; index < values; ++index) {
      const Call& call =
          host.Propose({.group = group, .smid = Smid{1 + index % kSmids}, .value_bytes = bytes});
      ASSERT_TRUE(cluster().Await(call)) << call.status.ToString();
    }
  }

  // Drops the log of all that the group has executed anywhere.
  void Trim(Host& host, GroupId group = kGroup) {
    ASSERT_TRUE(cluster().Await(host.Read({.group = group})));
    const Call& call = host.Checkpoint({.group = group});
    ASSERT_TRUE(cluster().Await(call)) << call.status.ToString();
    ASSERT_TRUE(Soon([&] {
      return host.StatusOf(group).trimmed_instance >= call.reached.instance;
    })) << host.StatusOf(group).pin_detail;
  }

  // Stops C, then writes and trims past it in every group.
  void LeaveCBehind(int values = 6) {
    C().Stop();
    for (const GroupId group : cluster().groups()) {
      ASSERT_NO_FATAL_FAILURE(Write(A(), values, group));
      ASSERT_NO_FATAL_FAILURE(Trim(A(), group));
      ASSERT_NO_FATAL_FAILURE(Trim(B(), group));
    }
  }

  // How many values each machine holds.
  Counts CountsOn(Host& host, Consistency consistency = Consistency::kLinearizable) {
    Counts counts{};
    for (std::uint64_t index = 0; index < kSmids; ++index) {
      const Call& read = host.Read({.smid = Smid{1 + index}, .consistency = consistency});
      EXPECT_TRUE(cluster().Await(read)) << read.status.ToString();
      counts.at(index) = read.count;
    }
    return counts;
  }

  bool Soon(const std::function<bool()>& done) {
    return cluster().RunUntil(done, std::chrono::seconds(20));
  }

  bool CaughtUp(Host& host, GroupId group = kGroup) {
    Checker& checker = cluster().checker();
    return checker.ExecutedOn(host.id(), group) == checker.HistoryLength(group);
  }

  // A proposes a value after each `gap`, to the groups in turn, even while the script is held up by
  // a slow call of a state machine.
  void StartLoad(Duration gap, std::size_t bytes) {
    loading_ = true;
    Load(gap, bytes, 0);
  }
  void StopLoad() { loading_ = false; }

  int load_successes_ = 0;
  int load_failures_ = 0;

 private:
  void Load(Duration gap, std::size_t bytes, std::uint64_t turn) {
    if (!loading_) return;
    A().Propose(
        {.group = GroupId{turn % cluster().config().groups},
         .smid = Smid{1 + turn % kSmids},
         .value_bytes = bytes},
        [this](const Call& call) { ++(call.succeeded() ? load_successes_ : load_failures_); });
    cluster().world().Schedule(gap, [=, this] { Load(gap, bytes, turn + 1); });
  }

  bool loading_ = false;
};

}  // namespace synod::sim
