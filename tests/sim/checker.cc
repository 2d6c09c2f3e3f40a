#include "sim/checker.h"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <tuple>

#include "base/bytes.h"
#include "base/wall_time.h"
#include "sim/config.h"

namespace synod::sim {

// No fault that the simulator injects excuses any other failure of a well-formed call.
bool Checker::IsExpected(const Call& call, const Status& status) {
  const bool checkpoint = call.kind == Call::Kind::kCheckpoint;
  switch (status.code()) {
    case StatusCode::kOk:
    case StatusCode::kTooManyWaiters:
    case StatusCode::kWaitTooLong:
    case StatusCode::kOverBudget:
    case StatusCode::kDeadlineUnreachable:
    case StatusCode::kDeadlineExceeded:
    case StatusCode::kStopped:
      return true;
    case StatusCode::kTermChanged:
      return call.if_term.has_value();
    case StatusCode::kTrimmed:
      return call.kind == Call::Kind::kReadLog || (call.is_proposal() && status.outcome_unknown());
    case StatusCode::kUnsupported:
      return checkpoint && !groups_[call.group].has_snapshots;
    case StatusCode::kNoSpace:
      // A node that stands aside cannot learn, so it can only read what it has.
      if (call.kind == Call::Kind::kRead)
        return Excuse(disks_excused_ && call.consistency != Consistency::kLocal,
                      "a call fails after a disk has");
      [[fallthrough]];
    case StatusCode::kIoError:
      return Excuse(checkpoint && checkpoints_excused_,
                    "a checkpoint fails after a snapshot has") ||
             Excuse(
                 disks_excused_ && call.kind != Call::Kind::kRead && call.kind != Call::Kind::kWait,
                 "a call fails after a disk has");
    case StatusCode::kGroupStopped:
      if (IsExpectedOfSomeMember(call,
                                 [&](NodeId id) { return releases_.MayStop(id, call.group); })) {
        return true;
      }
      // Another node's refusal may still be on its way when its files are put right.
      return Excuse(
          IsExpectedOfSomeMember(call,
                                 [&](NodeId id) {
                                   return HasForeignFiles(id) ||
                                          (id != call.node && late_refusers_.contains(id));
                                 }),
          "a group stops for another cluster's files");
    case StatusCode::kUnknownStateMachine:
      return call.smid == Smid{kSmids} && releases_.RanOldRelease(call.node);
    case StatusCode::kStateMachineError:
      return call.poison && status.outcome_unknown();
    case StatusCode::kNotUpgraded:
      if (status.outcome_unknown() && call.is_proposal()) return false;
      if (call.kind == Call::Kind::kRead) {
        return releases_.any_old_release() && call.smid == Smid{kSmids} && MayBeRouted(call);
      }
      if (!call.is_proposal()) return releases_.any_old_release();
      if (releases_.any_old_release() &&
          (call.smid == Smid{kSmids} || call.min_application_version != 0)) {
        return true;
      }
      return releases_.MayAwaitReports(call, MayBeRouted(call));
    case StatusCode::kNotFound:
    case StatusCode::kCorruption:
      return Excuse(IsExpectedOfSomeMember(call,
                                           [&](NodeId id) {
                                             return IsDamaged(id) ||
                                                    replicas_[{id, call.group}].state_damaged;
                                           }),
                    "a call fails on damaged data");
    case StatusCode::kTooManyRequestIds:
      return !call.request_id.empty() && !status.outcome_unknown();
    case StatusCode::kTooLate:
      return call.first_tried && status.outcome_unknown();
    case StatusCode::kNotReady:  // The member that has taken the call has fallen silent.
      return !call.is_proposal() && call.kind != Call::Kind::kRead && !call.needs_replica() &&
             (!call.on_one_group() || (MayBeRouted(call) && status.outcome_unknown()));
    default:
      // The caller's clock may be far ahead of the group's time.
      if (status.code() == StatusCode::kInvalidArgument && call.first_tried) return true;
      return IsExpectedOfMembers(call, status.code());
  }
}

bool Checker::MayBeRouted(const Call& call) {
  return !call.needs_replica() && MayBeOutsider(call.node, call.group, call.view_at_start);
}

// Whether `may_fail` holds of a node whose replica may have answered the call.
bool Checker::IsExpectedOfSomeMember(const Call& call,
                                     const std::function<bool(NodeId)>& may_fail) {
  if (may_fail(call.node)) return true;
  if (call.on_one_group() && !MayBeRouted(call)) return false;
  return std::ranges::any_of(replicas_,
                             [&](const auto& entry) { return may_fail(entry.first.first); });
}

std::string Call::Value() const {
  if (value_bytes == 0) return "";
  std::string value = Text(id, ":", poison ? kPoison : "",
                           min_application_version == kApplicationVersion ? kNewForm : "");
  value.resize(std::max(value.size(), value_bytes), static_cast<char>(id));
  return value;
}

Call& Checker::BeginProposal(const Call& request) {
  Call& call = Begin(request);
  const Group& group = groups_[call.group];
  call.past_term = group.past_term;
  if (!group.history.empty()) call.term_at_start = group.history.back().term;
  if (call.with_context) live_contexts_[&call] = &call;
  if (call.value_bytes == 0) ++replicas_[{call.node, call.group}].empty_values_owed;
  return call;
}

Call& Checker::BeginRead(const Call& request) {
  Call& call = Begin(request);
  const Group& group = groups_[call.group];
  call.kind = Call::Kind::kRead;
  const bool local = call.consistency == Consistency::kLocal;
  call.must_see = std::max({LengthThrough(group, call.at_least),
                            local && !call.served_at_start ? 0 : ExecutedOn(call.node, call.group),
                            local ? 0 : group.revealed});
  return call;
}

void Checker::EndProposal(Call& call, const Result<Receipt>& outcome) {
  if (!End(call, outcome.status())) return;
  if (outcome.ok()) {
    call.receipt = outcome.value();
    CheckReceipt(call);
    releases_.OnSuccess(call, groups_[call.group].latest());
  }
  if (call.state != Call::State::kFailed) return;
  const bool too_many_empty =
      call.value_bytes == 0 && --replicas_[{call.node, call.group}].empty_values_owed < 0;
  Require(!call.executed && !too_many_empty, "call ", call.id, " failed for certain with ",
          call.status, " after it was executed");
  if (call.status.code() == StatusCode::kTermChanged && call.if_term == call.term_at_start) {
    Term& past_term = groups_[call.group].past_term;
    past_term = std::max(past_term, call.term_at_start);
  }
}

void Checker::EndRead(Call& call, const Result<std::uint64_t>& count) {
  if (!End(call, count.status()) || !count.ok()) return;
  call.count = count.value();
  Group& group = groups_[call.group];
  const std::vector<std::size_t>& indexes = group.indexes[call.smid];
  const auto owed = CountWithin(indexes, call.must_see);
  Require(call.count >= owed, "read ", call.id, " is stale: it saw ", call.count, " of ", owed);
  Require(call.count <= indexes.size(), "read ", call.id, " saw values that nobody executed");
  if (call.consistency == Consistency::kLocal || call.count == 0 || !violation_.empty()) return;
  group.revealed = std::max(group.revealed, indexes[call.count - 1] + 1);
}

void Checker::OnExecute(NodeId node, Smid smid, const Command& command, const std::string& result,
                        Waking waking) {
  Entry entry{command.position,    command.term, command.time, command.proposer, smid,
              Hash(command.value), result,       waking};
  const std::vector<Entry>& history = groups_[command.group].history;
  const std::size_t index = BeginCommand({node, command.group, smid}, command.position);
  Require(Recount(node, command.group) >= index, "node ", node, " disagrees on group ",
          command.group, ": it skipped a command before instance ", command.position.instance);
  if (index == history.size()) Extend(command.group, entry, command.value);
  const auto facts = [](const Entry& of) {
    return std::tie(of.position, of.term, of.time, of.proposer, of.smid, of.value_hash, of.result,
                    of.waking.is_wake_up);
  };
  Require(facts(entry) == facts(history[index]), "node ", node, " disagrees on value ", index,
          " of group ", command.group, ": it is at instance ", entry.position.instance,
          " here and ", history[index].position.instance, " elsewhere");
  ++MachineOf({node, command.group, smid}).count;
  Recount(node, command.group);
  OnContext(node, command.context);
  if (const auto owner = live_contexts_.find(command.context); owner != live_contexts_.end()) {
    Call& call = *owner->second;
    Require(!call.context_seen && call.Value() == command.value, "the context of call ", call.id,
            " came with another value");
    call.context_seen = true;
  }
}

void Checker::OnContext(NodeId node, const void* context) {
  if (context == nullptr) return;
  const auto owner = live_contexts_.find(context);
  Require(owner != live_contexts_.end() && owner->second->node == node, "node ", node,
          " passed a context of no call that is pending there");
}

void Checker::OnMaster(NodeId node, GroupId group, Term term) {
  OnTermOwner(node, group, term);
  Group& record = groups_[group];
  const std::size_t executed = ExecutedOn(node, group);
  Require(executed == record.history.size() || record.history[executed].term >= term, "node ", node,
          " is master of group ", group, " before it has executed the terms before ", term);
  Require(term >= record.newest_master &&
              (record.history.empty() || term >= record.history.back().term),
          "node ", node, " is master of group ", group, " in term ", term, ", which is over");
  record.newest_master = term;
}

void Checker::OnTermOwner(NodeId node, GroupId group, Term term) {
  const NodeId owner = groups_[group].owners.emplace(term, node).first->second;
  Require(term != Term{}, "node ", node, " is master of group ", group, " and reports no term");
  Require(owner == node, "term ", term, " of group ", group, " belongs to both node ", owner,
          " and node ", node);
}

void Checker::OnExit(NodeId node, bool crashed) {
  for (Call& call : calls_) {
    if (call.node != node || !call.pending()) continue;
    Require(crashed, "call ", call.id, " was never answered, though node ", node, " has stopped");
    call.state = Call::State::kCrashed;
    live_contexts_.erase(&call);
    --pending_calls_;
  }
  for (auto& [key, replica] : replicas_) {
    if (key.first != node) continue;
    replica.machines.clear();
    replica.executed = replica.executed_before_reload = 0;
    replica.executed_instance = 0;
    replica.pause_limit.reset();
    replica.view = replica.announced = 0;
  }
}

Call& Checker::Begin(const Call& request) {
  Call& call = calls_.emplace_back(request);
  call.id = calls_.size();
  ++pending_calls_;
  const Group& group = groups_[call.group];
  const Replica& replica = replicas_[{call.node, call.group}];
  call.view_at_start = replica.view;
  call.settled_at_start = group.settled;
  call.latest_at_start = group.latest();
  call.gone_at_start = replica.gone;
  call.ended_at_start = group.destroyed;
  return call;
}

bool Checker::End(Call& call, const Status& status) {
  Require(call.pending(), "call ", call.id, " was answered twice, or after a crash");
  if (!call.pending()) return false;
  Require(IsExpected(call, status), "call ", call.id, " failed unexpectedly: ", status);
  call.status = status;
  call.state = status.outcome_unknown() ? Call::State::kUnknown : Call::State::kFailed;
  if (status.ok()) {
    call.state = Call::State::kSucceeded;
    CheckService(call);
  }
  live_contexts_.erase(&call);
  --pending_calls_;
  return true;
}

// The first replica to execute a value decides what all others, and all replays, must find there.
void Checker::Extend(GroupId id, Entry entry, std::string_view value) {
  Group& group = groups_[id];
  const std::size_t index = group.history.size();
  if (index > 0) {
    const Entry& last = group.history.back();
    Require(entry.position > last.position, "positions do not rise in group ", id);
    Require(entry.term >= last.term, "the term goes back in group ", id);
    Require(entry.time >= last.time, "the time goes back in group ", id);
  }
  Require(entry.time <= latest_time_, "one clock has dragged the time of group ", id, " with it");
  Require(entry.position >= group.closed_before, "a command of group ", id,
          " appears where a caller was told that the history is complete");
  Require(entry.term >= group.newest_master, "a value of term ", entry.term, " of group ", id,
          " is first executed after a later master has taken over");
  const NodeId proposer = entry.proposer;
  const bool is_wake_up = entry.waking.is_wake_up;
  if (is_wake_up) CheckWakeUp(id, entry);
  group.indexes[entry.smid].push_back(index);
  group.history.push_back(std::move(entry));
  if (is_wake_up) return Require(value.empty(), "a wake-up of group ", id, " has a value");
  if (value.empty()) {
    Require(--replicas_[{proposer, id}].empty_values_owed >= 0, "group ", id,
            " executed more empty values than node ", proposer, " may have proposed");
    return;
  }
  std::uint64_t call = 0;
  std::from_chars(value.data(), value.data() + value.size(), call);
  const bool known = call >= 1 && call <= calls_.size() && calls_[call - 1].is_proposal() &&
                     calls_[call - 1].group == id && calls_[call - 1].Value() == value;
  Require(known, "group ", id, " executed a value that nobody proposed to it");
  if (known) Attribute(group, index, calls_[call - 1]);
}

// A command of the same term may have overtaken the wake-up, and moved the machine's time.
void Checker::CheckWakeUp(GroupId id, const Entry& entry) {
  Group& group = groups_[id];
  bool wanted = false;
  for (const std::size_t index : std::views::reverse(group.indexes[entry.smid])) {
    const Entry& earlier = group.history[index];
    wanted = earlier.waking.due != WallTime{} && earlier.waking.due <= entry.time;
    if (wanted || earlier.term < entry.term) break;
  }
  Require(wanted, "machine ", entry.smid, " of group ", id, " was woken too early, or unasked");
  OnTermOwner(entry.proposer, id, entry.term);
}

std::optional<WallTime> Checker::AwaitedWakeUp(GroupId id) {
  const Group& group = groups_[id];
  std::optional<WallTime> earliest;
  for (const auto& [smid, indexes] : group.indexes) {
    const WallTime due = indexes.empty() ? WallTime{} : group.history[indexes.back()].waking.due;
    if (due != WallTime{}) earliest = std::min(earliest.value_or(due), due);
  }
  return earliest;
}

void Checker::Attribute(Group& group, std::size_t index, Call& call) {
  Entry& entry = group.history[index];
  Require(!call.executed, "call ", call.id, " was executed twice");
  Require(call.state != Call::State::kFailed, "call ", call.id,
          " was executed after it failed for certain with ", call.status);
  Require(entry.proposer == call.node && entry.smid == call.smid, "call ", call.id,
          " was executed with the wrong proposer or SMID");
  Require(call.if_term.value_or(entry.term) == entry.term, "call ", call.id,
          " was executed in term ", entry.term, " despite its if_term");
  Require(entry.term > call.past_term, "call ", call.id, " was executed in term ", entry.term,
          ", which an earlier call was told had changed");
  const auto same_node = [&](const Entry& other) {
    return other.proposer == call.node && other.call != 0;
  };
  const auto here = group.history.begin() + static_cast<std::ptrdiff_t>(index);
  const auto before = std::find_if(std::reverse_iterator(here), group.history.rend(), same_node);
  const auto after = std::find_if(here + 1, group.history.end(), same_node);
  Require((before == group.history.rend() || before->call < call.id) &&
              (after == group.history.end() || after->call > call.id),
          "call ", call.id, " was executed out of order");
  call.executed = true;
  entry.call = call.id;
  if (!call.request_id.empty()) CheckRequestId(group, index, call);
}

// Only an id that has expired may be executed again, and never if its first try is given.
void Checker::CheckRequestId(Group& group, std::size_t index, const Call& call) {
  std::vector<std::size_t>& executions = group.requests[call.request_id];
  Require(executions.empty() ||
              (!call.first_tried &&
               group.history[index].time > group.history[executions.back()].time + keep_),
          "request ", call.request_id, " was executed again, by call ", call.id);
  executions.push_back(index);
}

std::uint64_t Checker::RevealedInstance(GroupId group) {
  const Group& record = groups_[group];
  return record.revealed == 0 ? 0 : record.history[record.revealed - 1].position.instance;
}

void Checker::CheckReceipt(Call& call) {
  Group& group = groups_[call.group];
  Replica& replica = replicas_[{call.node, call.group}];
  const std::size_t length = LengthThrough(group, call.receipt.position);
  Require(length > 0 && (length <= replica.executed || MayBeRouted(call)), "call ", call.id,
          " succeeded before its node executed it");
  if (length == 0) return;
  const Entry& entry = group.history[length - 1];
  if (entry.call == 0 && call.value_bytes == 0) Attribute(group, length - 1, call);
  const bool repeated = call.receipt.repeated;
  const bool is_its = repeated ? !call.executed && !call.request_id.empty() && entry.call != 0 &&
                                     calls_[entry.call - 1].request_id == call.request_id
                               : entry.call == call.id;
  Require(is_its && entry.position == call.receipt.position && entry.term == call.receipt.term &&
              entry.result == call.receipt.result,
          "the receipt of call ", call.id, " does not match its execution");
  Require(call.context_seen == (call.with_context && !repeated), "call ", call.id,
          " lost its context");
  Require(call.id > replica.last_success, "the success of call ", call.id, " was reported after ",
          replica.last_success);
  replica.last_success = call.id;
  group.revealed = std::max(group.revealed, length);
}

std::size_t Checker::LengthThrough(const Group& group, Position position) {
  return std::ranges::upper_bound(group.history, position, {}, &Entry::position) -
         group.history.begin();
}

std::uint64_t Checker::CountWithin(const std::vector<std::size_t>& indexes, std::size_t length) {
  return std::ranges::lower_bound(indexes, length) - indexes.begin();
}

}  // namespace synod::sim
