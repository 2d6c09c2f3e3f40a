// Stand-ins for the node around a group. They record what they are asked, and run nothing until the
// test says so.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "group/calls/call_queue.h"
#include "group/calls/committer_table.h"
#include "group/env/budgets.h"
#include "group/env/cluster_identity.h"
#include "group/env/directory_alarm.h"
#include "group/env/disk_usage.h"
#include "group/env/event_sink.h"
#include "group/env/group_log.h"
#include "group/env/heartbeats.h"
#include "group/env/limiters.h"
#include "group/env/messenger.h"
#include "group/env/node_view.h"
#include "group/env/repair_counter.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/env/software_table.h"
#include "support/manual_runtime.h"
#include "support/sim_file_system.h"

namespace synod::test {

struct FakeScheduler final : Scheduler {
  GroupPin Pin(GroupId /*group*/) const override { return nullptr; }
  void Wake(GroupId /*group*/) override { ++wakes; }
  void WakeToPropose(GroupId /*group*/) override { ++proposal_wakes; }
  void WakeToRoute(GroupId /*group*/) override { ++route_wakes; }
  void WakeWatchers(GroupId /*group*/) override {}
  void Post(GroupId /*group*/, Task task) override { loop.Post(std::move(task)); }

  int wakes = 0;
  int proposal_wakes = 0;
  int route_wakes = 0;
  ManualExecutor loop;
};

struct FakeLog final : GroupLog {
  struct Read {
    InstanceId from;
    InstanceId last;
    PageDone done;
  };

  void SaveOutput(GroupId /*group*/, Output& output, InstanceId stored) override {
    votes.insert(votes.end(), output.votes.begin(), output.votes.end());
    if (output.sync != 0) output_syncs.emplace_back(output.sync, stored);
  }
  void SaveCheckpoint(GroupId /*group*/, const CheckpointRecord& record, Task on_synced) override {
    checkpoints.push_back(record);
    AfterSync(std::move(on_synced));
  }
  void SaveDeparture(GroupId /*group*/, const Membership& /*last*/,
                     MachineFiles /*files*/) override {}
  void SaveTrim(GroupId /*group*/, InstanceId through) override { trims.push_back(through); }
  void SaveChosen(GroupId /*group*/, InstanceId from, std::vector<Value> values,
                  Task on_synced) override {
    for (Value& value : values) chosen[from++] = std::move(value);
    AfterSync(std::move(on_synced));
  }
  void SaveBase(GroupId /*group*/, const Mark& mark) override { bases.push_back(mark); }
  void SaveVetting(GroupId /*group*/, Vetting vetting, Task on_synced) override {
    vettings.push_back(vetting);
    AfterSync(std::move(on_synced));
  }
  void SaveStateRecord(GroupId /*group*/, const StateRecord& record, Task on_synced) override {
    states.push_back(record);
    AfterSync(std::move(on_synced));
  }
  void ReadPage(GroupId /*group*/, InstanceId from, InstanceId last, PageDone done) override {
    reads.push_back({from, last, std::move(done)});
  }

  void AfterSync(Task task) {
    if (task) syncs.Post(std::move(task));
  }

  std::vector<Vote> votes;
  std::vector<std::pair<std::uint64_t, InstanceId>> output_syncs;  // For Group::OnSynced.
  std::vector<CheckpointRecord> checkpoints;
  std::vector<InstanceId> trims;
  std::map<InstanceId, Value> chosen;
  std::vector<Mark> bases;
  std::vector<Vetting> vettings;
  std::vector<StateRecord> states;
  std::deque<Read> reads;
  ManualExecutor syncs;  // Running these is the sync.
};

struct FakeNetwork final : MessageSink {
  struct Sent {
    NodeId to;
    std::uint64_t version;
    GroupMessage message;
  };

  void Send(NodeId to, GroupId /*group*/, std::uint64_t version, GroupMessage&& message) override {
    sent.push_back({to, version, std::move(message)});
  }

  std::vector<Sent> sent;
};

struct FakeHeartbeats final : Heartbeats {
  std::uint64_t NextHeartbeat() const override { return next; }
  void AwaitHeartbeat(GroupId /*group*/, std::uint64_t heartbeat) override { awaited = heartbeat; }
  void Withdraw(NodeId master) override { withdrawals.push_back(master); }
  void AnnounceRelease(GroupId /*group*/, const Ballot& ballot,
                       const Successor& /*successor*/) override {
    releases.push_back(ballot);
  }
  void Invite(NodeId /*node*/) override {}
  void SetQuorum(GroupId /*group*/, const Membership* membership, bool /*with_former*/) override {
    quorum = membership != nullptr ? membership->voters : std::vector<NodeId>();
  }

  std::uint64_t next = 1;
  std::uint64_t awaited = 0;
  std::vector<NodeId> withdrawals;
  std::vector<Ballot> releases;
  std::vector<NodeId> quorum;
};

// Node N has directory N, and is up unless it is listed in `down`.
struct FakePeers final : NodeView {
  bool IsUp(NodeId node) const override { return !down.contains(node); }
  DirectoryId DirectoryOf(NodeId node) const override { return DirectoryId{node.value()}; }
  bool IsSteady(NodeId node) const override { return IsUp(node); }
  bool IsSlow(NodeId /*node*/) const override { return false; }
  std::uint32_t Priority(NodeId /*node*/) const override { return 1; }
  bool Supports(const Ballot& ballot, DirectoryId /*directory*/) const override {
    return IsUp(ballot.member);
  }
  bool IsCongested(NodeId /*node*/) const override { return false; }
  Epoch EpochGivenTo(NodeId /*master*/) const override { return Epoch{1}; }
  Epoch EpochGivenBy(NodeId /*follower*/) const override { return Epoch{1}; }
  StartId StartOf(NodeId /*node*/) const override { return StartId{1}; }
  bool MayReadmit(NodeId /*node*/) const override { return true; }
  bool IsLeaving(NodeId /*node*/) const override { return false; }
  std::string WhyIgnored(NodeId /*node*/) const override { return ""; }
  std::string WhyNotFounded() const override { return ""; }

  std::set<NodeId> down;
};

struct FakeAlarm final : DirectoryAlarm {
  void ReportOldCopy(std::string why) override { old_copy = std::move(why); }
  void ReportFork(std::string why) override { fork = std::move(why); }

  std::string old_copy;
  std::string fork;
};

struct FakeEvents final : EventSink {
  void Publish(const Event& event) override {
    published.push_back(event);
    if (on_publish) on_publish();
  }

  std::vector<Event> published;
  Task on_publish;  // Lets a test act in the middle of a turn, as other threads do.
};

// Nodes 1 to `count` as the voters of version 1.
inline Membership Voters(std::uint64_t count) {
  Membership membership{.version = 1};
  for (std::uint64_t node = 1; node <= count; ++node) {
    membership.voters.emplace_back(node);
    membership.seats[NodeId{node}] = DirectoryId{node};
  }
  return membership;
}

// All that node 1 gives its groups.
struct FakeNode {
  static constexpr GroupId kGroup{7};
  static constexpr NodeId kSelf{1};

  static ConcurrencyLimiter OnePermit() {
    return {1, [](GroupId) {}};
  }

  // Runs the tasks of every executor and the posted ones, until none is left. Syncs nothing.
  void RunTasks() {
    while (threads.RunAll() + scheduler.loop.RunAll() > 0) continue;
  }

  ManualClock clock;
  SimFileSystem files{1};
  ManualExecutor threads;  // Stands in for all the executors.
  const Reporter reporter{nullptr, LogLevel::kError, ""};
  Notifier notifier{threads, reporter};
  std::atomic<bool> halted = false;
  const Services services{clock,    files,    threads, threads, threads,
                          notifier, reporter, Meter(), halted};

  LiveSettings live{Limits{}, /*retain=*/0};
  GroupSettings settings{{.self = kSelf,
                          .directory = DirectoryId{1},
                          .start_count = 1,
                          .mark_delay = std::chrono::milliseconds(2),
                          .retry = std::chrono::milliseconds(100),
                          .stagger = std::chrono::milliseconds(100),
                          .patience = std::chrono::seconds(3),
                          .per_mebibyte = std::chrono::seconds(1),
                          .start = StartId{1}},
                         live,
                         Checkpoints{},
                         "checkpoints",
                         /*digest_interval=*/{},
                         /*batch_bytes=*/1024,
                         /*seed=*/1,
                         /*max_copy_bytes=*/1 << 30,
                         /*disk_floor_bytes=*/0};
  Budgets budgets{std::size_t{64} << 20};
  Limiters limiters{OnePermit(), OnePermit(), OnePermit(), OnePermit(), OnePermit(),
                    OnePermit(), OnePermit(), OnePermit(), Throttle(0)};
  SoftwareTable software{kSelf, {kRelease, 0, {Smid{1}}}, {}};
  RepairCounter repairs{reporter, Meter()};
  DiskUsage disk;
  ClusterIdentity cluster{.id = 1, .founder = true};

  FakeScheduler scheduler;
  FakeLog log;
  FakeNetwork network;
  FakeHeartbeats heartbeats;
  FakePeers peers;
  FakeAlarm alarm;
  FakeEvents events;
  const CallQueueEnv queue_env{services, scheduler, budgets.calls, budgets.answers};
  const CommitterEnv committer_env{settings, queue_env, software, peers, alarm};
  CommitterTable committers{/*fixed_groups=*/1, committer_env};

  // That of kGroup, as a member has it.
  Committer& MembersCommitter() {
    Committer& committer = *committers.Get(kGroup);
    committer.SetSmids(committers.Share({Smid{1}}));
    committer.StopRouting();
    return committer;
  }
};

}  // namespace synod::test
