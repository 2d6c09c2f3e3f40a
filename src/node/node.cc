#include "node/node.h"

#include <atomic>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "node/check_options.h"
#include "node/group_records.h"
#include "node/loop.h"

namespace synod {
namespace {

Status Stopped() { return {StatusCode::kStopped, "the node has stopped"}; }

class NodeImpl final : public Node {
 public:
  NodeImpl(Options options, Runtime runtime)
      : options_(std::move(options)),
        runtime_(std::move(runtime)),
        reporter_(options_.logger, options_.log_level, Text("node ", options_.node_id, ": ")),
        notifier_(runtime_.notifier, reporter_),
        events_(runtime_.events, notifier_) {}

  Status Open() {
    SYNOD_ASSIGN_OR_RETURN(log_, OpenLog());
    if (Status recovered = Recover(); !recovered.ok()) {
      static_cast<void>(log_->Close());  // The first error is the one to report.
      return recovered;
    }
    loop_->Start();
    return Status::Ok();
  }

  void Propose(GroupId id, Smid smid, std::string_view value, ProposeCallback done,
               const ProposeOptions& options) override {
    const Result<Group*> group = Admit(id, smid, value.size());
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    if (Status refusal = loop_->disk().Refusal(); !refusal.ok()) {
      return notifier_.Refuse(std::move(done), std::move(refusal));
    }
    group.value()->Propose({smid, options.if_term, value}, std::move(done), options);
  }

  void Read(GroupId id, Smid smid, Visitor visitor, ReadCallback done,
            const ReadOptions& options) override {
    const Result<Group*> group = Admit(id, smid, 0);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    StartRead(*group.value(), {smid, std::move(visitor), std::move(done)}, options);
  }

  void Query(GroupId id, Smid smid, std::string_view query, ReadCallback done,
             const ReadOptions& options) override {
    const Result<Group*> group = Admit(id, smid, query.size());
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    Visitor visitor = [query = std::string(query)](StateMachine& machine) {
      return machine.Query(query);
    };
    StartRead(*group.value(), {smid, std::move(visitor), std::move(done), query.size()}, options);
  }

  void ReadLog(GroupId id, Position from, ReadLogCallback done,
               const ReadLogOptions& options) override {
    const Result<Group*> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->ReadLog(from, std::move(done), options);
  }

  void WaitFor(GroupId id, Position position, PositionCallback done,
               const WaitOptions& options) override {
    const Result<Group*> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->WaitFor(position, std::move(done), options);
  }

  void Checkpoint(GroupId id, PositionCallback done, const CheckpointOptions& options) override {
    const Result<Group*> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->TakeCheckpoint(std::move(done), options);
  }

  void TransferMaster(GroupId id, NodeId to, TermCallback done,
                      const MasterOptions& options) override {
    if (to == NodeId{}) {
      return notifier_.Refuse(std::move(done),
                              {StatusCode::kInvalidArgument, "there is no node 0"});
    }
    MoveMaster(id, to, std::move(done), options);
  }

  void Resign(GroupId id, TermCallback done, const MasterOptions& options) override {
    MoveMaster(id, NodeId{}, std::move(done), options);
  }

  void SetMasterPriority(std::uint32_t priority) override { loop_->SetMasterPriority(priority); }
  void HandOverAll(Task done) override { loop_->HandOverAll(std::move(done)); }
  void SetTrimmingPaused(bool paused) override { loop_->SetTrimmingPaused(paused); }

  Result<NodeStatus> GetNodeStatus() const override {
    if (halted_) return Stopped();
    return loop_->status();
  }

  bool IsMaster(GroupId id) const override {
    const Group* group = loop_->Find(id);
    return group != nullptr && group->IsMaster();
  }

  Result<GroupStatus> GetGroupStatus(GroupId id) const override {
    SYNOD_ASSIGN_OR_RETURN(const Group* group, Find(id));
    return group->status();
  }

  SubscriptionId Subscribe(EventListener listener) override {
    return events_.Subscribe(std::move(listener));
  }

  void Unsubscribe(SubscriptionId subscription, bool wait) override {
    events_.Unsubscribe(subscription, wait);
  }

  void MuteListeners() override { events_.Halt(); }

  void Halt() override {
    halted_ = true;
    events_.Halt();
    loop_->Halt();
  }

  Status Close() override {
    for (std::uint64_t id = 0; id < options_.group_count; ++id) {
      loop_->Find(GroupId{id})->Close(Stopped());
    }
    return log_->Close();
  }

 private:
  Result<std::unique_ptr<Log>> OpenLog() {
    return Log::Open({.directory = options_.data_dir,
                      .segment_bytes = options_.segment_bytes,
                      .slow_sync_warning = options_.slow_sync_warning,
                      .unsafe_disable_sync = options_.unsafe_disable_sync,
                      .random = HashNumber(1, runtime_.seed),
                      .budget_bytes = options_.checkpoints.log_budget_bytes,
                      .reserve_bytes = options_.disk_reserve_bytes},
                     {.files = runtime_.files,
                      .clock = runtime_.clock,
                      .writer = runtime_.writer,
                      .background = runtime_.background,
                      .open_index = runtime_.open_index,
                      .reporter = reporter_,
                      .on_synced = [this](Ticket ticket) { loop_->OnSynced(ticket); },
                      .on_failure = [this](const Status& why) { loop_->OnLogFailure(why); },
                      .on_recovery = [this] { loop_->OnLogRecovery(); },
                      .on_usage = [this](LogUsage usage) { loop_->OnLogUsage(std::move(usage)); }});
  }

  Status Recover() {
    SYNOD_ASSIGN_OR_RETURN(Identity identity,
                           ClaimIdentity(*log_, options_, HashNumber(2, runtime_.seed)));
    reporter_.Info("start ", identity.start_count, " in ", options_.data_dir, ", with ",
                   options_.group_count, " groups");
    if (options_.unsafe_disable_sync) {
      reporter_.Warning("unsafe_disable_sync is on: a power cut can lose acknowledged values");
    }
    loop_ = std::make_unique<Loop>(options_, runtime_, std::move(identity), *log_, notifier_,
                                   events_, reporter_);
    SYNOD_ASSIGN_OR_RETURN(
        const std::vector<StoredGroup> stored,
        RecoverGroups(*log_, options_.group_count, runtime_.files, loop_->checkpoint_directory()));
    for (std::uint64_t id = 0; id < options_.group_count; ++id) {
      SYNOD_ASSIGN_OR_RETURN(StateMachines machines, MakeStateMachines(GroupId{id}));
      loop_->AddGroup(stored[id], std::move(machines));
    }
    return Status::Ok();
  }

  Result<StateMachines> MakeStateMachines(GroupId group) const {
    StateMachines machines;
    for (const auto& [smid, factory] : options_.state_machines) {
      try {
        if (auto machine = factory(group)) machines[smid] = std::move(machine);
      } catch (...) {
        return Error(StatusCode::kStateMachineError, "the factory of SMID ", smid,
                     " threw for group ", group, ": ", DescribeException());
      }
    }
    return machines;
  }

  Result<Group*> Find(GroupId id) const {
    if (halted_) return Stopped();
    if (Group* group = loop_->Find(id)) return group;
    return Error(StatusCode::kUnknownGroup, "there is no group ", id, "; the groups are 0 to ",
                 options_.group_count - 1);
  }

  Result<Group*> Admit(GroupId id, Smid smid, std::size_t bytes) const {
    SYNOD_ASSIGN_OR_RETURN(Group* const group, Find(id));
    if (!group->Has(smid)) {
      return Error(StatusCode::kUnknownStateMachine, "group ", id,
                   " has no state machine with SMID ", smid);
    }
    if (bytes > options_.limits.max_value_bytes) {
      return Error(StatusCode::kValueTooLarge, bytes, " bytes are more than the limit of ",
                   options_.limits.max_value_bytes);
    }
    return group;
  }

  void MoveMaster(GroupId id, NodeId to, TermCallback done, const MasterOptions& options) {
    const Result<Group*> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->TransferMaster(to, std::move(done), options);
  }

  void StartRead(Group& group, PendingRead read, const ReadOptions& options) {
    if (Status refusal = loop_->disk().ReadRefusal();
        !refusal.ok() && options.consistency != Consistency::kLocal) {
      return notifier_.Refuse(std::move(read.done), std::move(refusal));
    }
    read.deadline = After(runtime_.clock.Now(), options.timeout);
    read.after = options.at_least;
    group.Read(std::move(read), options.consistency);
  }

  const Options options_;
  const Runtime runtime_;
  const Reporter reporter_;
  Notifier notifier_;
  EventHub events_;
  std::unique_ptr<Log> log_;
  std::unique_ptr<Loop> loop_;
  std::atomic<bool> halted_ = false;
};

}  // namespace

Result<std::unique_ptr<Node>> Node::Open(Options options, Runtime runtime) {
  SYNOD_RETURN_IF_ERROR(CheckOptions(options));
  auto node = std::make_unique<NodeImpl>(std::move(options), std::move(runtime));
  SYNOD_RETURN_IF_ERROR(node->Open());
  return node;
}

}  // namespace synod
