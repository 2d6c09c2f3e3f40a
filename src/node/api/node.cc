#include "node/api/node.h"

#include <atomic>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/members/change_plan.h"
#include "node/api/change_all.h"
#include "node/api/check_options.h"
#include "node/api/config_warnings.h"
#include "node/backup/backups.h"
#include "node/datadir/recovery.h"
#include "node/loop/loop.h"
#include "storage/custom/custom_log.h"

namespace synod {
namespace {

Status Stopped() { return {StatusCode::kStopped, "the node has stopped"}; }

Status NotHere(GroupId group) {
  return Error(StatusCode::kUnknownGroup, "group ", group, " is not on this node");
}

class NodeImpl final : public Node {
 public:
  NodeImpl(Options options, Runtime runtime)
      : options_(std::move(options)),
        runtime_(std::move(runtime)),
        reporter_(runtime_.reporter.value_or(ReporterFor(options_))),
        notifier_(runtime_.notifier, reporter_, Meter(options_.metrics.get())),
        events_(runtime_.events, notifier_),
        backups_(options_, runtime_, notifier_, reporter_, halted_) {}

  Status Open() {
    SYNOD_ASSIGN_OR_RETURN(Recovery recovery,
                           Recover(options_, runtime_.files, HashNumber(2, runtime_.seed),
                                   reporter_, [this] { return OpenLog(); }));
    log_ = std::move(recovery.log);
    const bool joins_in_vain = options_.join && FoundedAlone(recovery.identity);
    options_.join = !recovery.may_found;
    founds_alone_ =
        recovery.may_found && options_.members.size() == 1 && recovery.identity.roster.empty();
    lock_ = std::move(recovery.lock);
    reporter_.Info("start ", recovery.identity.start_count, " in ", options_.data_dir,
                   ", the data directory ", recovery.identity.directory, ", with ",
                   options_.group_count, " fixed groups");
    if (options_.unsafe_disable_sync) {
      reporter_.Warning("unsafe_disable_sync is on: a power cut can lose acknowledged values");
    }
    loop_ =
        std::make_unique<Loop>(options_, runtime_, recovery, *log_, notifier_, events_, reporter_);
    for (const StoredGroup& group : recovery.groups) {
      if (Status added = loop_->AddGroup(group); !added.ok()) {
        static_cast<void>(log_->Close());  // The first error is the one to report.
        return added;
      }
    }
    WarnOfConfiguration(options_, joins_in_vain, loop_->groups(), reporter_);
    loop_->Start();
    return Status::Ok();
  }

  void Propose(GroupId id, Smid smid, std::string_view value, ProposeCallback done,
               const ProposeOptions& options) override {
    const Result<GroupPin> group = Admit(id, smid, value.size());
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    if (Status refusal = loop_->disk().Refusal(); !refusal.ok()) {
      return notifier_.Refuse(std::move(done), std::move(refusal));
    }
    group.value()->Propose({smid, options.if_term, value}, std::move(done), options);
  }

  void Read(GroupId id, Smid smid, Visitor visitor, ReadCallback done,
            const ReadOptions& options) override {
    const Result<GroupPin> group = Admit(id, smid, 0);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    StartRead(*group.value(), {smid, std::move(visitor), std::move(done)}, options);
  }

  void Query(GroupId id, Smid smid, std::string_view query, ReadCallback done,
             const ReadOptions& options) override {
    const Result<GroupPin> group = Admit(id, smid, query.size());
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    Visitor visitor = [query = std::string(query)](StateMachine& machine) {
      return machine.Query(query);
    };
    StartRead(*group.value(), {smid, std::move(visitor), std::move(done), query.size()}, options);
  }

  Status TellMaster(GroupId id, Smid smid, std::string_view value) override {
    SYNOD_ASSIGN_OR_RETURN(const GroupPin group, Admit(id, smid, 0));
    if (value.size() <= kMaxNoteBytes) return group->TellMaster(smid, value);
    return Error(StatusCode::kValueTooLarge, "a note has at most ", kMaxNoteBytes, " bytes");
  }

  void ReadLog(GroupId id, Position from, ReadLogCallback done,
               const ReadLogOptions& options) override {
    const Result<GroupPin> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->ReadLog(from, std::move(done), options);
  }

  void WaitFor(GroupId id, Position position, PositionCallback done,
               const WaitOptions& options) override {
    const Result<GroupPin> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    if (Status refusal = RefusalOf(options.consistency); !refusal.ok()) {
      return notifier_.Refuse(std::move(done), std::move(refusal));
    }
    group.value()->WaitFor(position, std::move(done), options);
  }

  void Checkpoint(GroupId id, PositionCallback done, const CheckpointOptions& options) override {
    const Result<GroupPin> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->TakeCheckpoint(std::move(done), options);
  }

  void Rebuild(GroupId id, PositionCallback done, const RebuildOptions& options) override {
    const Result<GroupPin> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->Rebuild(std::move(done), options);
  }

  void Skip(GroupId id, Position position, PositionCallback done,
            const SkipOptions& options) override {
    const Result<GroupPin> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    auto report = [position, done = std::move(done)](const Result<GroupMembers>& end) mutable {
      if (done) done(end.ok() ? Result<Position>(position) : end.status());
    };
    group.value()->Change({.force = options.force, .skip = position}, std::move(report),
                          options.timeout);
  }

  void Compare(GroupId id, ComparisonCallback done, const CompareOptions& options) override {
    const Result<GroupPin> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->Compare(std::move(done), options);
  }

  Result<WallTime> GetGroupTime(GroupId id) const override {
    SYNOD_ASSIGN_OR_RETURN(const GroupPin group, FindAny(id));
    return group->Now();
  }

  Status TrustDirectory() override { return halted_ ? Stopped() : loop_->TrustDirectory(); }

  bool FoundsAlone(Task done) override {
    if (founds_alone_) loop_->WhenFounded(std::move(done));
    return founds_alone_;
  }

  void Backup(std::string_view directory, BackupCallback done,
              const BackupOptions& options) override {
    if (halted_) return notifier_.Refuse(std::move(done), Stopped());
    std::vector<GroupPin> groups = loop_->groups();
    std::erase_if(groups, [](const GroupPin& group) { return !group->listed(); });
    backups_.Start(std::string(directory), std::move(groups), *log_, std::move(done), options);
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

  void ChangeMembers(GroupId id, const MemberChange& change, MembersCallback done,
                     const ChangeOptions& options) override {
    const Status valid = CheckChange(change);
    const Result<GroupPin> group = valid.ok() ? FindAny(id) : valid;
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    if (Status refusal = ChangeRefusal(*group.value(), change, options_.node_id); !refusal.ok()) {
      return notifier_.Refuse(std::move(done), std::move(refusal));
    }
    group.value()->Change({change, options.force, options.if_version}, std::move(done),
                          options.timeout);
  }

  void ChangeAllGroups(const MemberChange& change, ChangeAllCallback done,
                       const ChangeAllOptions& options) override {
    if (Status refusal = halted_ ? Stopped() : CheckChange(change); !refusal.ok()) {
      return notifier_.Refuse(std::move(done), std::move(refusal));
    }
    Result<std::vector<GroupPin>> groups =
        GroupsToChange(loop_->groups(), change, options_.node_id);
    if (!groups.ok()) return notifier_.Refuse(std::move(done), groups.status());
    ChangeAll(std::move(groups).value(), change, std::move(done), options, runtime_.clock,
              notifier_);
  }

  void CreateGroup(const GroupMembers& members, GroupCallback done,
                   const CreateOptions& options) override {
    if (halted_) return notifier_.Refuse(std::move(done), Stopped());
    loop_->CreateGroup(members, std::move(done), options.timeout);
  }

  void DestroyGroup(GroupId id, GroupCallback done, const DestroyOptions& options) override {
    if (id.value() < options_.group_count) {
      return notifier_.Refuse(std::move(done), Error(StatusCode::kInvalidArgument, "group ", id,
                                                     " is fixed, and cannot be destroyed"));
    }
    // A group that is or was here is unknown only once it has been destroyed.
    const bool was_here = loop_->FindLiving(id) != nullptr || loop_->HasTombstone(id);
    MembersCallback report = [id, was_here,
                              done = std::move(done)](const Result<GroupMembers>& end) mutable {
      const bool gone = end.ok() || (was_here && end.status().code() == StatusCode::kUnknownGroup);
      if (done) done(gone ? Result<GroupId>(id) : end.status());
    };
    Result<GroupPin> group = Find(id);
    // One that is on its way out answers once that is durable.
    if (group.status().code() == StatusCode::kUnknownGroup) group = FindAny(id);
    if (!group.ok()) return notifier_.Refuse(std::move(report), group.status());
    group.value()->Change({}, std::move(report), options.timeout);
  }

  std::vector<GroupId> ListGroups() const override {
    std::vector<GroupId> ids;
    for (const GroupPin& group : loop_->groups()) {
      if (group->status().members.version != 0 && group->Refusal().ok()) ids.push_back(group->id());
    }
    return ids;
  }

  void SetMasterPriority(std::uint32_t priority) override { loop_->SetMasterPriority(priority); }
  void HandOverAll(Task done) override { loop_->HandOverAll(std::move(done)); }
  void SetTrimmingPaused(bool paused) override { loop_->SetTrimmingPaused(paused); }

  Result<NodeStatus> GetNodeStatus() const override {
    if (halted_) return Stopped();
    return loop_->status();
  }

  Settings GetSettings() const override { return loop_->settings(); }

  Status SetSettings(const Settings& settings) override {
    if (halted_) return Stopped();
    SYNOD_RETURN_IF_ERROR(CheckSettings(settings, options_));
    loop_->SetSettings(settings);
    return Status::Ok();
  }

  std::optional<Term> MasterTerm(GroupId id) const override {
    const GroupPin group = loop_->FindLiving(id);
    return group != nullptr ? group->MasterTerm() : std::nullopt;
  }

  Result<GroupStatus> GetGroupStatus(GroupId id) const override {
    SYNOD_ASSIGN_OR_RETURN(const GroupPin group, FindAny(id));
    GroupStatus status = group->status();
    const bool has_no_members = status.members.voters.empty();
    if (has_no_members && status.members.version != 0) return Destroyed(id);
    if (has_no_members && id >= kFirstCreatedGroup && status.error.ok()) return NotHere(id);
    return status;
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
    loop_->Close(Stopped());
    backups_.Close(Stopped());
    if (lock_) lock_->reset();
    return log_->Close();
  }

 private:
  Result<std::unique_ptr<Log>> OpenLog() {
    LogOptions options{.directory = options_.data_dir,
                       .segment_bytes = options_.segment_bytes,
                       .slow_sync_warning = options_.slow_sync_warning,
                       .unsafe_disable_sync = options_.unsafe_disable_sync,
                       .random = HashNumber(1, runtime_.seed),
                       .budget_bytes = options_.checkpoints.log_budget_bytes,
                       .reserve_bytes = options_.disk_reserve_bytes};
    LogEnvironment environment{
        .files = runtime_.files,
        .clock = runtime_.clock,
        .writer = runtime_.writer,
        .background = runtime_.background,
        .open_index = runtime_.open_index,
        .reporter = reporter_,
        .on_synced = [this](Ticket ticket) { loop_->OnSynced(ticket); },
        .on_failure = [this](const Status& why) { loop_->OnLogFailure(why); },
        .on_recovery = [this] { loop_->OnLogRecovery(); },
        .on_usage = [this](LogUsage usage) { loop_->OnLogUsage(std::move(usage)); },
        .on_damage = [this](GroupId group, InstanceId instance,
                            const Status& why) { loop_->OnLogDamage(group, instance, why); },
        .on_repair = [this](const std::string& what) { loop_->OnLogRepair(what); }};
    if (!options_.log_storage) return Log::Open(std::move(options), std::move(environment));
    return OpenCustomLog(options_.log_storage, options_.node_id, std::move(options),
                         std::move(environment));
  }

  // Whether or not this node is a member.
  Result<GroupPin> FindAny(GroupId id) const {
    if (halted_) return Stopped();
    if (GroupPin group = loop_->FindLiving(id)) return group;
    if (loop_->HasTombstone(id)) return Destroyed(id);
    if (id >= kFirstCreatedGroup) return NotHere(id);
    return Error(StatusCode::kUnknownGroup, "there is no group ", id,
                 "; the fixed groups are 0 to ", options_.group_count - 1);
  }

  Result<GroupPin> Find(GroupId id) const {
    SYNOD_ASSIGN_OR_RETURN(GroupPin group, FindAny(id));
    SYNOD_RETURN_IF_ERROR(loop_->disk().DirectoryRefusal());
    SYNOD_RETURN_IF_ERROR(group->Refusal());
    return group;
  }

  Status RefusalOf(Consistency consistency) const {
    return consistency == Consistency::kLocal ? Status::Ok() : loop_->disk().ReadRefusal();
  }

  Result<GroupPin> Admit(GroupId id, Smid smid, std::size_t bytes) const {
    SYNOD_ASSIGN_OR_RETURN(GroupPin group, Find(id));
    if (!group->Has(smid)) {
      // Its factories may have failed.
      if (Status why = group->status().error; why.code() == StatusCode::kGroupStopped) return why;
      return Error(StatusCode::kUnknownStateMachine, "group ", id,
                   " has no state machine with SMID ", smid);
    }
    if (const std::size_t limit = loop_->max_value_bytes(); bytes > limit) {
      return Error(StatusCode::kValueTooLarge, bytes, " bytes are more than the limit of ", limit);
    }
    return group;
  }

  void MoveMaster(GroupId id, NodeId to, TermCallback done, const MasterOptions& options) {
    const Result<GroupPin> group = Find(id);
    if (!group.ok()) return notifier_.Refuse(std::move(done), group.status());
    group.value()->TransferMaster(to, std::move(done), options);
  }

  void StartRead(Group& group, PendingRead read, const ReadOptions& options) {
    if (Status refusal = RefusalOf(options.consistency); !refusal.ok()) {
      return notifier_.Refuse(std::move(read.done), std::move(refusal));
    }
    read.deadline = After(runtime_.clock.Now(), options.timeout);
    read.after = options.at_least;
    group.Read(std::move(read), options.consistency);
  }

  Options options_;  // Fixed after Open.
  const Runtime runtime_;
  const Reporter reporter_;
  Notifier notifier_;
  EventHub events_;
  bool founds_alone_ = false;
  std::shared_ptr<std::unique_ptr<File>> lock_;  // As in Recovery.
  std::unique_ptr<Log> log_;
  std::unique_ptr<Loop> loop_;
  std::atomic<bool> halted_ = false;
  Backups backups_;
};

}  // namespace

Result<std::unique_ptr<Node>> Node::Open(Options options, Runtime runtime) {
  SYNOD_RETURN_IF_ERROR(CheckOptions(options));
  auto node = std::make_unique<NodeImpl>(std::move(options), std::move(runtime));
  SYNOD_RETURN_IF_ERROR(node->Open());
  return node;
}

}  // namespace synod
