#include "group/group_api.h"

#include <algorithm>

#include "group/repair/digests.h"

namespace synod {

Status GroupApi::CheckMachine(Smid smid) const {
  if (parts_.applier.Has(smid)) return Status::Ok();
  // The group's factories may have failed.
  if (Status why = parts_.applier.progress().stopped; why.code() == StatusCode::kGroupStopped) {
    return why;
  }
  return Error(StatusCode::kUnknownStateMachine, "group ", group_,
               " has no state machine with SMID ", smid);
}

void GroupApi::Read(PendingRead read, const ReadOptions& options) {
  read.deadline = After(services_.clock.Now(), options.timeout);
  read.after = options.at_least;
  Read(std::move(read), options.consistency);
}

void GroupApi::Read(PendingRead read, Consistency consistency) {
  // The lease is checked before the mark is read, so the mark covers all that was chosen before
  // this call.
  const bool leased = consistency == Consistency::kLease && MasterTerm().has_value();
  if (leased) read.after = std::max(read.after, EndOf(parts_.board.chosen));
  const bool confirmed = leased || consistency == Consistency::kLocal;
  parts_.reads.Add(std::move(read), confirmed);
  if (confirmed) parts_.applier.Schedule();
}

Status GroupApi::TellMaster(Smid smid, std::string_view value) {
  return parts_.notes.TellMaster(smid, value);
}

void GroupApi::ReadLog(Position from, ReadLogCallback done, const ReadLogOptions& options) {
  parts_.maintenance->log_reader().calls().Add({from, options.max_bytes}, std::move(done),
                                               options.timeout);
}

void GroupApi::WaitFor(Position position, PositionCallback done, const WaitOptions& options) {
  PendingRead read{.smid = {},
                   .visitor = nullptr,
                   .done = nullptr,
                   .deadline = After(services_.clock.Now(), options.timeout),
                   .after = EndOf(position.instance)};
  if (done) {
    read.done = [this, done = std::move(done)](const Result<std::string>& waited) mutable {
      done(waited.ok() ? Result<Position>(parts_.applier.progress().executed) : waited.status());
    };
  }
  Read(std::move(read), options.consistency);
}

void GroupApi::TakeCheckpoint(PositionCallback done, const CheckpointOptions& options) {
  parts_.maintenance->checkpointer().calls().Add(parts_.applier.progress().executed.instance,
                                                 std::move(done), options.timeout);
}

void GroupApi::Rebuild(PositionCallback done, const RebuildOptions& options) {
  parts_.maintenance->rebuilder().calls().Add({}, std::move(done), options.timeout);
}

// A read comes first, so that the comparison follows all that has succeeded on any node.
void GroupApi::Compare(ComparisonCallback done, const CompareOptions& options) {
  const Time deadline = After(services_.clock.Now(), options.timeout);
  auto compare = [this, &notifier = services_.notifier, deadline,
                  done = std::move(done)](const Result<std::string>& read) mutable {
    if (!read.ok()) return notifier.Call(done, read.status());  // The group may be gone by now.
    parts_.maintenance->comparer().calls().Add(parts_.applier.progress().executed.instance,
                                               std::move(done), deadline - services_.clock.Now());
  };
  Read({.smid = {}, .visitor = nullptr, .done = std::move(compare), .deadline = deadline},
       Consistency::kLinearizable);
}

void GroupApi::ExportTo(ExportPlace place, Checkpointer::Exports::Callback done, Duration timeout) {
  parts_.maintenance->checkpointer().exports().Add(std::move(place), std::move(done), timeout);
}

void GroupApi::TransferMaster(NodeId to, TermCallback done, const MasterOptions& options) {
  parts_.master_calls.calls().Add(to, std::move(done), options.timeout);
}

void GroupApi::Change(const ChangeGoal& goal, MembersCallback done, Duration timeout) {
  parts_.member_calls.Add(goal, std::move(done), timeout);
}

// A term is published once its record is executed, so this agrees with the status and the events.
std::optional<Term> GroupApi::MasterTerm() const {
  if (!parts_.applier.progress().stopped.ok()) return std::nullopt;
  return parts_.board.details.Read([&](const StatusBoard::Details& details) {
    const bool leads = details.own_term_instance != 0 &&
                       details.term_instance == details.own_term_instance &&
                       grants_.HoldsLease(details.followers, services_.clock.Now());
    return leads ? std::optional(details.term) : std::nullopt;
  });
}

bool GroupApi::Leads() const {
  return parts_.board.details.Read([&](const StatusBoard::Details& details) {
    return details.own_term_instance != 0 && parts_.board.chosen >= details.own_term_instance &&
           grants_.HoldsLease(details.followers, services_.clock.Now());
  });
}

GroupApi::Summary GroupApi::Summarize() const {
  const Applier::Progress progress = parts_.applier.progress();
  Summary summary = parts_.board.details.Read([&](const StatusBoard::Details& details) {
    const StatusBoard::Unusual& unusual = *details.unusual;
    return Summary{.members = details.members,
                   .arriving = unusual.arriving,
                   .preferred = unusual.preferred,
                   .roster = unusual.roster,
                   .listed = listed(),
                   .trouble = unusual.damage};
  });
  summary.leads = Leads();
  summary.commands = progress.consumed;
  if (summary.trouble.ok()) summary.trouble = progress.retrying;
  // A move would be undone for the very trouble that its new replica is mending.
  const bool mends =
      parts_.board.seat == StatusBoard::Seat::kArriving && parts_.maintenance.rebuilding();
  if (!progress.stopped.ok() && !mends) summary.trouble = progress.stopped;
  return summary;
}

WallTime GroupApi::Now() const { return std::max(parts_.clock.Now(), parts_.applier.time()); }

GroupStatus GroupApi::status() const {
  const Applier::Progress progress = parts_.applier.progress();
  const StatusBoard& board = parts_.board;
  GroupStatus status = board.details.Read([&](const StatusBoard::Details& details) {
    // Of a node that is no member, it does not matter that its state machines have halted.
    const bool shows_stop = !progress.stopped.ok() && !(board.refusing() && progress.halted());
    return GroupStatus{
        .master = details.master,
        .term = details.term,
        .chosen_instance = board.chosen,
        .executed_instance = progress.whole_instances(),
        .error = shows_stop         ? progress.stopped
                 : board.refusing() ? details.unusual->refusal
                                    : progress.retrying,
        .checkpoint_instance = details.checkpoint,
        .trimmed_instance = details.trimmed,
        .pin = progress.stopped.ok() ? details.pin : LogPin::kStopped,
        .pin_detail = details.unusual->pin_detail,
        .members = details.members,
        .durable_instance = std::max<InstanceId>(board.durable, details.checkpoint),
        .replicas = details.replicas,
        .damage = details.unusual->damage,
        .failing_command = progress.failing_command,
        .skipped_commands = details.unusual->skipped,
        .quarantined = details.unusual->quarantined || progress.doubt == Fault::Doubt::kState,
        .comparison = details.unusual->comparison};
  });
  std::ranges::sort(status.skipped_commands);
  if (std::ranges::count(status.skipped_commands, status.failing_command) != 0) {
    status.failing_command.reset();
  }
  status.divergence = DescribeDivergence(status.comparison);
  board.last_error.Describe(status);
  return status;
}

Status GroupApi::Refusal() const {
  if (!parts_.board.refusing()) return Status::Ok();
  return parts_.board.details.Read(
      [](const StatusBoard::Details& details) { return details.unusual->refusal; });
}

bool GroupApi::listed() const {
  const StatusBoard::Seat seat = parts_.board.seat;
  return seat != StatusBoard::Seat::kUnknown && seat != StatusBoard::Seat::kNone;
}

std::string_view GroupApi::WhyNotReady(Time lease_ago) const {
  const Applier::Progress progress = parts_.applier.progress();
  const StatusBoard& board = parts_.board;
  if (board.seat == StatusBoard::Seat::kArriving) return "";  // Its calls are routed.
  if (!progress.stopped.ok()) return "has stopped";
  if (board.refusing()) return "waits for this node to be readmitted";
  if (!progress.retrying.ok()) return "is retrying a state machine that failed";
  if (!parts_.applier.KeepsUp()) return "has state machines that are opening or far behind";
  return board.details.Read([&](const StatusBoard::Details& details) -> std::string_view {
    const bool has_master = details.master != NodeId{};
    if (!details.unusual->damage.ok() && (!has_master || progress.reached < board.chosen)) {
      return "waits for damage to be repaired";
    }
    // Each change is followed by an election, which calls wait for. Groups may move for hours.
    if (board.changed_at.load() > std::max(lease_ago, Time{})) return "";
    if (!has_master) return "has no master";
    return board.behind ? "is catching up" : "";
  });
}

bool GroupApi::failing() const {
  const Applier::Progress progress = parts_.applier.progress();
  return !progress.stopped.ok() || (progress.failing_command && progress.damage.ok());
}

void GroupApi::Close(const Status& why) {
  parts_.reads.Close(why);
  parts_.master_calls.calls().Close(why);
  parts_.member_calls.Close(why);
  parts_.maintenance.CloseCalls(why);
}

}  // namespace synod
