#include "node/api/node.h"

#include <utility>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "node/api/check_options.h"
#include "node/api/config_warnings.h"
#include "node/api/group_calls.h"
#include "node/api/pnode_impl.h"
#include "node/backup/backups.h"
#include "node/backup/export_server.h"
#include "node/datadir/recovery.h"
#include "storage/custom/custom_log.h"

namespace synod {
namespace {

LogUsage InTermsOfGroups(LogUsage usage, const LogIds& ids) {
  for (LogUsage::Pin& pin : usage.pins) pin.group = ids.GroupOf(pin.group);
  std::erase_if(usage.pins, [](const LogUsage::Pin& pin) {
    return pin.group >= kFirstLaterLog && pin.group < kFirstCreatedGroup;
  });
  return usage;
}

}  // namespace

Result<std::unique_ptr<Node>> Node::Open(Options options, Runtime runtime) {
  SYNOD_RETURN_IF_ERROR(CheckOptions(options));
  std::unique_ptr<Node> node(new Node(std::move(options), std::move(runtime)));
  SYNOD_RETURN_IF_ERROR(node->Start());
  return node;
}

Node::Node(Options options, Runtime runtime)
    : options_(std::move(options)),
      runtime_(std::move(runtime)),
      api_(new PNode(std::make_unique<PNode::Impl>(*this, nullptr))),
      resources_(options_, runtime_, *api_),
      damage_(options_, runtime_, resources_.reporter) {}

Node::~Node() = default;

Status Node::Start() {
  const Reporter& reporter = resources_.reporter;
  SYNOD_ASSIGN_OR_RETURN(Recovery recovery,
                         Recover(options_, runtime_.files, HashNumber(2, runtime_.seed), reporter,
                                 [this] { return OpenLog(); }));
  log_ = std::move(recovery.log);
  lock_ = std::move(recovery.lock);
  const bool joins_in_vain = options_.join && FoundedAlone(recovery.identity);
  options_.join = !recovery.may_found;
  founds_alone_ =
      recovery.may_found && options_.members.size() == 1 && recovery.identity.roster.empty();
  reporter.Info("start ", recovery.identity.start_count, " in ", options_.data_dir,
                ", the data directory ", recovery.identity.directory, ", with ",
                options_.group_count, " fixed groups");
  if (options_.unsafe_disable_sync) {
    reporter.Warning("unsafe_disable_sync is on: a power cut can lose acknowledged values");
  }

  control_ = std::make_unique<NodeControl>(resources_, recovery, *log_, [this](Task chore) {
    loop_->inbox().PostChore(std::move(chore));
  });
  loop_ = std::make_unique<Loop>(resources_, *control_, *log_);
  receiver_.emplace(options_.node_id, runtime_.transport, loop_->inbox(), reporter);
  status_.emplace(resources_, *control_, damage_, groups(), *log_);
  routing_ = std::make_unique<Routing>(resources_, *control_, *loop_);
  calls_ = std::make_unique<GroupCalls>(resources_, groups(), loop_->env().committers, *routing_);
  cluster_ = std::make_unique<ClusterManager>(resources_, *control_, groups(), *routing_,
                                              [this] { return status(); });
  exports_ = std::make_unique<ExportServer>(*routing_, *log_);
  backups_ = std::make_unique<Backups>(*cluster_);
  for (const StoredGroup& group : recovery.groups) {
    if (Status added = loop_->registry().AddStored(group); !added.ok()) {
      static_cast<void>(log_->Close());  // The first error is the one to report.
      return added;
    }
  }
  if (control_->roster.own().replicas == 0) {
    WarnOfConfiguration(options_, joins_in_vain, groups().PinAllLiving(), reporter);
  }

  runtime_.transport.Start([this](NodeId via, Lane lane, Bytes frame) {
    receiver_->OnFrame(via, lane, std::move(frame));
  });
  runtime_.loop.Post([this] { loop_->inbox().RequestRound(); });
  status_->StartGauges();
  cluster_->Start();
  return Status::Ok();
}

// The log calls nothing back before its first append or tick, and by then there is a loop.
Result<std::unique_ptr<Log>> Node::OpenLog() {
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
      .reporter = resources_.reporter,
      .on_synced = [this](Ticket ticket) { loop_->inbox().OnSynced(ticket); },
      .on_failure = [this](const Status& why) { OnLogFailure(why); },
      .on_recovery = [this] { OnLogRecovery(); },
      .on_usage =
          [this](LogUsage usage) {
            usage = InTermsOfGroups(std::move(usage), loop_->log_ids());
            resources_.disk.SetUsage(usage);
            loop_->inbox().OnUsage(std::move(usage));
          },
      .on_damage = [this](GroupId group, InstanceId instance,
                          const Status& why) { loop_->OnLogDamage(group, instance, why); },
      .on_repair = [this](const std::string& what) { resources_.repairs.AddRecord(what); }};
  if (!options_.log_storage) return Log::Open(std::move(options), std::move(environment));
  return OpenCustomLog(options_.log_storage, options_.node_id, std::move(options),
                       std::move(environment));
}

void Node::OnLogFailure(const Status& why) {
  resources_.reporter.Error(
      "the log has failed, so this node neither leads nor votes until it is reopened: ", why);
  resources_.disk.SetFailure(why);
  if (why.code() == StatusCode::kCorruption && !control_->directory.alone()) damage_.Report(why);
  loop_->inbox().RequestRound();
}

void Node::OnLogRecovery() {
  resources_.reporter.Warning("the log has been reopened and checked");
  resources_.disk.SetFailure(Status::Ok());
  loop_->inbox().RequestRound();
}

Result<GroupStatus> Node::StatusOfAbsent(GroupId group) const {
  GroupStatus status;
  status.members = routing_->LastKnown(group);
  if (status.members.version != 0 && status.members.voters.empty()) return Destroyed(group);
  if (status.members.version == 0 && group >= kFirstCreatedGroup) {
    return Error(StatusCode::kUnknownGroup, "group ", group, " is not on this node");
  }
  status.error = Error(StatusCode::kNotMember, "this node does not hold group ", group,
                       status.members.voters.empty() ? "" : "; the voters that it knows of are ",
                       Join(status.members.voters));
  return status;
}

// By the clocks of the group's voters, or if those are not known, of all nodes.
Result<WallTime> Node::TimeOfAbsent(GroupId group) const {
  SYNOD_ASSIGN_OR_RETURN(const GroupStatus status, StatusOfAbsent(group));
  std::vector<NodeId> voters = status.members.voters;
  if (voters.empty()) {
    for (const PeerStatus& peer : control_->status.snapshot().peers) voters.push_back(peer.id);
  }
  return control_->peers.clocks().Agreed(voters).value_or(runtime_.clock.WallTime());
}

bool Node::HasEnded(GroupId group) const {
  const GroupPin replica = groups().PinLiving(group);
  const GroupMembers members = replica ? replica->status().members : routing_->LastKnown(group);
  return members.version != 0 && members.voters.empty();
}

Status Node::TrustDirectory() {
  const Status standing = control_->status.snapshot().directory;
  if (standing.code() == StatusCode::kNotMember || standing.code() == StatusCode::kCorruption) {
    return Error(StatusCode::kInvalidArgument,
                 "the directory cannot be trusted: ", standing.message());
  }
  loop_->inbox().PostChore([this] { control_->directory.guard().Trust(); });
  return Status::Ok();
}

void Node::SetMasterPriority(std::uint32_t priority) {
  control_->peers.set_priority(priority);
  loop_->inbox().RequestRound();
}

void Node::SetTrimmingPaused(bool paused) {
  resources_.live.trimming_paused = paused;
  loop_->inbox().RequestTicks();
}

void Node::SetSettings(const Settings& settings) {
  {
    const MutexLock lock(settings_mutex_);
    resources_.live.Set(settings.limits, settings.retain_bytes);
    resources_.reporter.SetLevel(settings.log_level);
  }
  loop_->inbox().RequestTicks();  // Proposals that were waiting may pass now, and logs be trimmed.
}

bool Node::FoundsAlone(Task done) {
  if (!founds_alone_) return false;
  loop_->inbox().PostChore([this, done = std::move(done)]() mutable {
    control_->directory.WhenFounded(std::move(done));
  });
  return true;
}

void Node::HandOverAll(Task done) {
  loop_->inbox().PostChore(
      [this, done = std::move(done)]() mutable { control_->peers.HandOverAll(std::move(done)); });
}

void Node::Halt() {
  if (resources_.halted.exchange(true)) return;
  resources_.events.Halt();
  loop_->Halt();
}

Status Node::Close() {
  SYNOD_CHECK(resources_.halted);
  loop_->registry().Close(NodeStopped());
  routing_->Close(NodeStopped());
  cluster_->Close(NodeStopped());
  backups_->Close(NodeStopped());
  if (lock_) lock_->reset();
  return log_->Close();
}

}  // namespace synod
