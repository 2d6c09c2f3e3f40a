#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include "group/group.h"
#include "node/datadir/group_records.h"
#include "node/datadir/recovery.h"
#include "node/groups/group_maker.h"
#include "node/groups/group_table.h"
#include "node/loop/damage_watch.h"
#include "node/loop/disk_speed.h"
#include "node/loop/group_list.h"
#include "node/loop/pacer.h"
#include "node/loop/run_queue.h"
#include "node/loop/scrubber.h"
#include "node/loop/strand.h"
#include "node/peers/directory_keeper.h"
#include "node/peers/liveness.h"
#include "node/runtime.h"
#include "node/status/disk_state.h"
#include "node/status/event_hub.h"
#include "storage/log.h"

namespace synod {

// Runs the protocol of all a node's groups, in rounds. A round takes everything that has arrived,
// gives each group concerned one turn, sends one frame to each peer and makes one append to the
// log. Batches form by themselves: whatever arrives during one round's sync shares the next.
class Loop final : private GroupHost {
 public:
  // The references must outlive the loop. It takes all that it needs of `recovery` but the groups.
  Loop(const Options& options, const Runtime& runtime, Recovery& recovery, Log& log,
       Notifier& notifier, EventHub& events, const Reporter& reporter);

  // Before Start, for each group in order. Calls the factories.
  Status AddGroup(const StoredGroup& stored);
  void Start();

  // Any thread.
  GroupPin FindLiving(GroupId group) const { return groups_.PinLiving(group); }  // Or null.
  std::vector<GroupPin> groups() const { return groups_.PinAllLiving(); }
  bool HasTombstone(GroupId group) const { return groups_.Tombstone(group).has_value(); }
  const DiskState& disk() const { return disk_; }
  NodeStatus status() const;
  Settings settings() const;
  std::size_t max_value_bytes() const { return context_.settings.live.max_value_bytes; }

  // Any thread, with no lock held: these may run a round.
  void OnFrame(NodeId via, Lane lane, Bytes frame);
  void OnSynced(Ticket ticket);
  void OnLogFailure(const Status& why);
  void OnLogRecovery();
  void OnLogUsage(LogUsage usage);
  void OnLogDamage(GroupId group, InstanceId instance, const Status& why);
  void OnLogRepair(const std::string& what) { repairs_.AddRecord(what); }
  Status TrustDirectory();
  void WhenFounded(Task done);
  void SetSettings(const Settings& settings);
  void SetTrimmingPaused(bool paused);
  void SetMasterPriority(std::uint32_t priority);
  void HandOverAll(Task done);
  void CreateGroup(const GroupMembers& members, GroupCallback done, Duration timeout);

  // Ends the rounds, gives up every group and tells the peers.
  void Halt();

  // Once the executors have stopped too: ends every call.
  void Close(const Status& why);

 private:
  struct Inbox {
    struct Posted {
      GroupId group;
      Task task;
      GroupPin pin;
    };

    std::vector<Envelope> received;
    std::size_t received_bytes = 0;
    std::vector<GroupId> woken;
    std::vector<GroupId> proposing;
    std::vector<Posted> posted;
    std::vector<Task> chores;  // Of no group.
    std::optional<LogUsage> usage;
    Task on_handed_over;
    Task on_founded;
    int answered = 0;
    bool wake_all = false;
    Time timer{};  // When the latest timer that has fired was due.
  };
  struct PendingSync {
    Ticket ticket;
    GroupId group;
    std::uint64_t sync;
    InstanceId stored;
    GroupPin pin;
    Task task{};  // Instead of `sync`.
  };
  struct PageRequest {
    EntryRange range;
    PageDone done;
  };

  GroupPin Pin(GroupId group) const override { return groups_.Pin(group); }
  void Wake(GroupId group) override;
  void WakeToPropose(GroupId group) override;
  void Post(GroupId group, Task task) override;
  Result<StateMachines> MakeStateMachines(GroupId group) const {
    return context_.factory.Make(group);
  }
  void Send(NodeId to, GroupId group, std::uint64_t version, GroupMessage message) override {
    post_.Send(to, {group, version, std::move(message)});
  }
  void Withdraw(NodeId master) override { liveness_.Withdraw(master); }
  void AnnounceRelease(GroupId group, const Ballot& ballot, const Successor& successor) override {
    liveness_.AddRelease({group, ballot, successor});
  }
  void Send(GroupId group, NodeId to, GroupMessage message) override;
  void SaveOutput(GroupId group, Output& output, InstanceId stored) override;
  void SaveCheckpoint(GroupId group, const CheckpointRecord& record, Task on_synced) override;
  void SaveTrim(GroupId group, InstanceId through) override;
  void SaveChosen(GroupId group, InstanceId from, std::vector<Value> values,
                  Task on_synced) override;
  void SaveBase(GroupId group, const Mark& mark) override;
  void SaveVetting(GroupId group, Vetting vetting, Task on_synced) override;
  void SaveStateRecord(GroupId group, const StateRecord& record, Task on_synced) override;
  void ReadPage(GroupId group, InstanceId from, InstanceId last, PageDone done) override;
  bool MayPropose(GroupId group) override;
  void CountProposed(GroupId group, std::size_t bytes, std::size_t calls) override;
  std::uint64_t NextHeartbeat() const override { return liveness_.next_heartbeat(); }
  void AwaitHeartbeat(GroupId group, std::uint64_t heartbeat) override;
  void SetQuorum(GroupId group, const Membership* membership, bool with_former) override;
  void ReportOldCopy(std::string why) override;
  void ReportFork(std::string why) override;
  void Publish(const Event& event) override { events_.Publish(event); }

  ConcurrencyLimiter NewLimiter(std::size_t places) {
    return {places, [this](GroupId group) { ScheduleFull(group); }};
  }
  void PostChore(Task chore);  // Any thread, with no lock held.
  void AfterSync(GroupId group, Task task);

  Group* Find(GroupId group) const { return groups_.Find(group); }
  void Round(Inbox& inbox);
  void TendDirectory(Ticket synced, Time now);
  void ShowStanding();
  void NoteCluster();
  void CheckDisk(Ticket synced, Time now);
  void TakeUsage(const LogUsage& usage);
  void AllowProposals(Ticket synced);
  void TakeInbox(Inbox& inbox, Time now);
  void Deliver(Envelope& envelope);
  void StoreIdentity();
  Group& Install(const StoredGroup& stored, Result<StateMachines> machines);
  void AnswerForAbsentGroup(NodeId from, const Envelope::Item& item);
  void StartArrival(GroupId group, Membership membership);
  void FinishArrival(GroupId id, const Membership& membership, Result<StateMachines> machines);
  void FreeFinishedGroups();
  void TakeSyncs(Ticket synced, Time now);
  void RunGroups(Time now);
  void SendFrames();
  void Write(Time now);
  void StartExecuting();
  void Pace(Time now);
  void StartRead(PageRequest request);
  void SetTimer(Time now, Time due);
  void ScheduleFast(GroupId group) { runnable_.Add(group, Turn::kRoutine); }
  void ScheduleFull(GroupId group) { runnable_.Add(group, Turn::kFull); }
  void Tick(GroupId group) { runnable_.Add(group, Turn::kTick); }
  void TickAll();
  void PublishSnapshot(Time now, bool changed);
  void ReportClock(const Status& clock, Time now);
  Status Readiness(const NodeStatusSnapshot& snapshot) const;
  void RecordGauges();

  const Options& options_;
  const Runtime& runtime_;
  const Duration lease_;
  const Duration tick_interval_;
  const std::size_t queue_bytes_;  // The limit of the inbox, and of the log's backlog.
  Identity identity_;
  Log& log_;
  EventHub& events_;
  std::mt19937_64 random_;

  PeerMemory memory_;
  FrameBatcher post_;
  LeaseGrants grants_;
  SoftwareTable software_;
  PeerClocks clocks_;
  bool clock_reported_ = false;  // As wrong. That may change again from `report_clock_at_`.
  Time report_clock_at_{};
  QuorumIndex quorums_;
  bool quorums_changed_ = false;  // Since the status snapshot was published.
  DirectoryGuard guard_;
  std::optional<DirectoryGuard::Standing> shown_standing_;
  DirectoryKeeper directory_keeper_;
  Liveness liveness_;
  RepairCounter repairs_;
  LiveSettings live_;
  std::atomic<bool> halted_ = false;
  GroupContext context_;
  GroupTable groups_;
  GroupMaker maker_;
  Scrubber scrubber_;
  std::set<GroupId> arriving_;  // Their state machines are being made.
  std::uint64_t arrivals_ = 0;
  const Group* running_ = nullptr;
  bool founded_;
  std::atomic<bool> alone_ = true;  // As IsAlone, for the threads of the log.

  RunQueue runnable_;
  GroupList starved_;  // Those that wait for a round that allows proposals.
  GroupList awaiting_heartbeat_;
  std::vector<Group*> ran_;
  std::vector<GroupId> finished_;  // In this round.
  std::vector<Task> slices_;
  Time next_tick_{};
  Time next_log_tick_{};
  Time timer_due_ = kNever;

  std::size_t allowance_ = 0;             // The bytes of proposals that this round still takes.
  std::optional<GroupId> last_proposer_;  // In this round.
  std::optional<GroupId> unsated_;
  Pacer pacer_;
  bool crowded_ = false;         // This round is one after which the pacer may hold.
  int answering_ = 0;            // The paced rounds whose callers the workers have yet to reach.
  Time waiting_since_ = kNever;  // For the next sync.
  Task on_handed_over_;
  Task on_founded_;
  DiskSpeed disk_speed_;
  bool proposed_as_master_ = false;  // In the append of `last_proposal_`.
  bool leaving_ = false;
  bool stalled_ = false;
  std::vector<NodeId> full_peers_;
  std::vector<Record> records_;
  std::size_t unwritten_syncs_ = 0;  // The last of syncs_, which have no ticket yet.
  std::deque<PendingSync> syncs_;
  std::deque<std::pair<Ticket, Time>> appended_;  // Only while there are metrics.
  std::vector<PageRequest> page_requests_;

  std::atomic<Ticket> synced_ = 0;
  std::atomic<Ticket> last_proposal_ = 0;  // No more are allowed until it is synced.
  std::atomic<bool> held_ = false;         // By the pacer.
  DiskState disk_;
  DamageWatch damage_;
  std::atomic<bool> warned_of_frame_ = false;
  std::atomic<std::uint32_t> priority_;
  mutable std::mutex snapshot_mutex_;
  NodeStatusSnapshot snapshot_;  // Written by the loop, with the mutex.
  Strand<Inbox> strand_;
};

}  // namespace synod
