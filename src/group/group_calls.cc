// What a group offers to other threads than the loop, and what the loop publishes for them.
#include <algorithm>
#include <ranges>
#include <utility>

#include "group/group.h"
#include "group/repair/digests.h"

namespace synod {

void Group::Propose(const Entry& entry, ProposeCallback done, const ProposeOptions& options) {
  committer_.Submit(entry, std::move(done), options);
}

void Group::Read(PendingRead read, Consistency consistency) {
  const bool leased = consistency == Consistency::kLease && MasterTerm().has_value();
  if (leased) read.after = std::max(read.after, EndOf(chosen_));
  const bool confirmed = leased || consistency == Consistency::kLocal;
  reads_.Add(std::move(read), confirmed);
  if (confirmed) applier_.Schedule();
}

void Group::ReadLog(Position from, ReadLogCallback done, const ReadLogOptions& options) {
  log_reader_.calls().Add({from, options.max_bytes}, std::move(done), options.timeout);
}

void Group::WaitFor(Position position, PositionCallback done, const WaitOptions& options) {
  PendingRead read{.smid = {},
                   .visitor = nullptr,
                   .done = nullptr,
                   .deadline = After(context_.services.clock.Now(), options.timeout),
                   .after = EndOf(position.instance)};
  if (done) {
    read.done = [this, done = std::move(done)](const Result<std::string>& waited) mutable {
      done(waited.ok() ? Result<Position>(applier_.progress().executed) : waited.status());
    };
  }
  Read(std::move(read), options.consistency);
}

void Group::TakeCheckpoint(PositionCallback done, const CheckpointOptions& options) {
  checkpointer_.calls().Add(applier_.progress().executed.instance, std::move(done),
                            options.timeout);
}

void Group::Rebuild(PositionCallback done, const RebuildOptions& options) {
  rebuilder_.calls().Add({}, std::move(done), options.timeout);
}

// A read comes first, so that the comparison follows all that has succeeded on any node.
void Group::Compare(ComparisonCallback done, const CompareOptions& options) {
  const Time deadline = After(context_.services.clock.Now(), options.timeout);
  auto compare = [this, &notifier = context_.services.notifier, deadline,
                  done = std::move(done)](const Result<std::string>& read) mutable {
    if (!read.ok()) return notifier.Call(done, read.status());  // The group may be gone by now.
    comparer_.calls().Add(applier_.progress().executed.instance, std::move(done),
                          deadline - context_.services.clock.Now());
  };
  Read({.smid = {}, .visitor = nullptr, .done = std::move(compare), .deadline = deadline},
       Consistency::kLinearizable);
}

void Group::ExportTo(std::string directory, Checkpointer::Exports::Callback done,
                     Duration timeout) {
  checkpointer_.exports().Add(std::move(directory), std::move(done), timeout);
}

void Group::TransferMaster(NodeId to, TermCallback done, const MasterOptions& options) {
  master_calls_.calls().Add(to, std::move(done), options.timeout);
}

// A term is published once its record is executed, so this agrees with the status and the events.
std::optional<Term> Group::MasterTerm() const {
  if (!applier_.progress().stopped.ok()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const bool leads =
      published_.own_term != 0 && published_.term_instance == published_.own_term &&
      context_.grants.HoldsLease(published_.followers, context_.services.clock.Now());
  return leads ? std::optional(published_.term) : std::nullopt;
}

GroupStatus Group::status() const {
  const Applier::Progress progress = applier_.progress();
  std::unique_lock lock(mutex_);
  GroupStatus status{.master = published_.master,
                     .term = published_.term,
                     .chosen_instance = chosen_,
                     .executed_instance = progress.whole_instances(),
                     .error = !progress.stopped.ok() && !(refusing_ && progress.halted())
                                  ? progress.stopped
                              : refusing_ ? published_.refusal
                                          : progress.retrying,
                     .checkpoint_instance = published_.checkpoint,
                     .trimmed_instance = published_.trimmed,
                     .pin = progress.stopped.ok() ? published_.pin : LogPin::kStopped,
                     .pin_detail = published_.pin_detail,
                     .members = published_.members,
                     .durable_instance = std::max<InstanceId>(durable_, published_.checkpoint),
                     .replicas = published_.replicas,
                     .damage = published_.damage,
                     .failing_command = progress.failing_command,
                     .skipped_commands = published_.skipped,
                     .quarantined = published_.quarantined,
                     .comparison = published_.comparison};
  lock.unlock();
  status.quarantined |= progress.doubt == Fault::Doubt::kState;
  std::ranges::sort(status.skipped_commands);
  if (std::ranges::count(status.skipped_commands, status.failing_command) != 0) {
    status.failing_command.reset();
  }
  status.divergence = DescribeDivergence(status.comparison);
  last_error_.Describe(status);
  return status;
}

std::string_view Group::Hindrance() const {
  const Applier::Progress progress = applier_.progress();
  if (!progress.stopped.ok()) return "has stopped";
  if (refusing_) return "waits for this node to be readmitted";
  if (!progress.retrying.ok()) return "is retrying a state machine that failed";
  if (!applier_.KeepsUp()) return "has state machines that are opening or far behind";
  const std::lock_guard lock(mutex_);
  if (!published_.damage.ok() && (published_.master == NodeId{} || progress.reached < chosen_)) {
    return "waits for damage to be repaired";
  }
  if (published_.master == NodeId{}) return "has no master";
  return behind_ ? "is catching up" : "";
}

bool Group::failing() const {
  const Applier::Progress progress = applier_.progress();
  return !progress.stopped.ok() || (progress.failing_command && progress.damage.ok());
}

void Group::Abdicate() {
  const std::lock_guard lock(mutex_);
  published_.own_term = 0;
}

void Group::Close(const Status& why) {
  committer_.Close(why);
  reads_.Close(why);
  master_calls_.calls().Close(why);
  member_calls_.Close(why);
  checkpointer_.calls().Close(why);
  rebuilder_.calls().Close(why);
  comparer_.calls().Close(why);
  checkpointer_.exports().Close(why);
  log_reader_.calls().Close(why);
}

// Comes before the turn's messages leave: a master stops its lease before it tells anyone so.
void Group::PublishFollowers() {
  const Proposer* proposer = instance_.proposer();
  const auto following = [](const Proposer::Follower& follower) {
    return Following{follower.id, follower.directory, follower.epoch};
  };
  const auto voters = [&] {
    return proposer->followers() | std::views::filter(&Proposer::Follower::votes);
  };
  const InstanceId own_term = proposer != nullptr ? proposer->term_instance() : 0;
  if (own_term == published_.own_term &&
      (proposer == nullptr || std::ranges::equal(voters(), published_.followers, {}, following))) {
    return;
  }
  if (published_.own_term != 0) --context_.counts.led;
  if (own_term != 0) ++context_.counts.led;
  const std::lock_guard lock(mutex_);
  published_.own_term = own_term;
  published_.followers.clear();
  if (proposer == nullptr) return;
  std::ranges::transform(voters(), std::back_inserter(published_.followers), following);
}

void Group::PublishLag() {
  const bool behind = !stopped_ && instance_.seated() && (!master_ || instance_.behind());
  if (behind != behind_) {
    behind_ = behind;
    context_.counts.behind += behind ? 1 : -1;
  }
  const Proposer* proposer = instance_.proposer();
  if (proposer == nullptr && published_.replicas.empty()) return;
  const InstanceId chosen = instance_.chosen().instance;
  const std::lock_guard lock(mutex_);
  published_.replicas.clear();
  if (proposer == nullptr) return;
  for (const Proposer::Follower& follower : proposer->followers()) {
    if (follower.id == context_.settings.self) continue;
    const InstanceId durable = std::max(follower.accepted, follower.chosen);
    published_.replicas.push_back({follower.id, durable, chosen - std::min(chosen, durable)});
  }
}

void Group::PublishDamage() {
  Status damage = rebuilder_.Describe();
  if (damage.ok()) damage = repairer_.Describe();
  if (damage.ok()) damage = checkpointer_.damage();
  if (const InstanceId open = instance_.undecidable(); open != 0) {
    damage = Error(
        StatusCode::kCorruption, "no master can be elected: a damaged vote leaves open what ",
        "was chosen at instance ", open, ", and the voters that can be reached do not settle it");
  } else if (const InstanceId lost = instance_.lost_vote();
             lost != 0 && damage.ok() && instance_.seated()) {
    damage = Error(StatusCode::kCorruption, "this node's vote for instance ", lost,
                   " is damaged, and waits for the other voters to decide that instance");
  }
  if (stopped_) damage = Status::Ok();
  const bool damaged = !damage.ok() && instance_.seated();
  if (std::exchange(damaged_, damaged) != damaged) context_.counts.damaged += damaged ? 1 : -1;
  if (damage.message() == published_.damage.message()) return;
  if (instance_.undecidable() != 0)
    context_.services.reporter.Error("group ", id_, ": ", damage.message());
  const std::lock_guard lock(mutex_);
  published_.damage = std::move(damage);
}

void Group::PublishComparison() {
  if (published_.quarantined != supervisor_.quarantined()) {
    const std::lock_guard lock(mutex_);
    published_.quarantined = supervisor_.quarantined();
  }
  std::optional<Comparison> comparison = comparer_.TakeNews();
  if (!comparison) return;
  if (const Status why = DescribeDivergence(*comparison);
      !why.ok() && (comparison->diverged != published_.comparison.diverged ||
                    comparison->disputed != published_.comparison.disputed)) {
    context_.services.reporter.Error("group ", id_, ": ", why.message());
  }
  const std::lock_guard lock(mutex_);
  published_.comparison = *std::move(comparison);
}

// A master is announced once its term record is executed, when it may act as one.
void Group::PublishMaster(const Applier::Progress& progress) {
  const bool known = master_ == progress.term_ballot && progress.stopped.ok();
  const NodeId master = known ? progress.term_ballot.member : NodeId{};
  const Term term = known ? progress.term : Term{};
  if (term == published_.term) return;
  {
    const std::lock_guard lock(mutex_);
    published_.master = master;
    published_.term = term;
    published_.term_instance = known ? progress.term_instance() : 0;
  }
  if (master == context_.settings.self) context_.services.meter.Record(Series::kElectionsWon);
  if (known)
    context_.services.reporter.Debug("group ", id_, ": node ", master, " is master in term ", term);
  context_.host.Publish(
      {.kind = EventKind::kMasterChanged, .group = id_, .node = master, .term = term});
}

void Group::PublishLog(const Applier::Progress& progress) {
  if (std::exchange(restored_, progress.restored) != progress.restored && restored_ != 0) {
    context_.host.Publish({.kind = EventKind::kStateRestored, .group = id_, .instance = restored_});
  }
  if (checkpointer_.adopting()) return;  // Its trim counts once its checkpoint does.
  std::string detail = checkpointer_.DescribePin();
  if (published_.checkpoint == checkpointer_.instance() &&
      published_.trimmed == checkpointer_.trimmed() && published_.pin == checkpointer_.pin() &&
      published_.pin_detail == detail) {
    return;
  }
  const std::lock_guard lock(mutex_);
  published_.checkpoint = checkpointer_.instance();
  published_.trimmed = checkpointer_.trimmed();
  published_.pin = checkpointer_.pin();
  published_.pin_detail = std::move(detail);
}

}  // namespace synod
