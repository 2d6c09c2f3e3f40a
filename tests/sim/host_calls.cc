// A host's calls on its node.
#include <array>
#include <string>
#include <utility>

#include "base/check.h"
#include "sim/host.h"

namespace synod::sim {
namespace {

// How long after its deadline a call may end, besides a lease and the time its node did not run.
constexpr Duration kGrace = std::chrono::milliseconds(100);

const char* NameOf(Call::Kind kind) {
  static constexpr std::array kNames{"proposal",
                                     "read",
                                     "log read",
                                     "wait",
                                     "checkpoint call",
                                     "change",
                                     "change of all groups",
                                     "creation",
                                     "destruction"};
  return kNames.at(static_cast<std::size_t>(kind));
}

}  // namespace

const Call& Host::Propose(Call request, Then then) {
  SYNOD_CHECK(running());
  request.node = id_;
  Call& call = checker_.BeginProposal(request);
  world_.Print("call ", call.id, ": node ", id_, " proposes ", call.value_bytes, " bytes to group ",
               call.group, " within ", Milliseconds(call.timeout), " ms");
  api_->ProposeAsync(
      call.group, call.smid, call.Value(),
      [this, watch = StartWatch(call, std::move(then))](const Result<Receipt>& outcome) mutable {
        BeforeAnswer(watch.call, outcome.status());
        checker_.EndProposal(watch.call, outcome);
        Finish(watch);
      },
      {call.timeout, call.with_context ? &call : nullptr, call.if_term,
       call.min_application_version, call.request_id, call.first_tried});
  return call;
}

const Call& Host::Read(Call request, Then then) {
  SYNOD_CHECK(running());
  request.node = id_;
  request.served_at_start = Serves(request.group);
  Call& call = checker_.BeginRead(request);
  world_.Print("call ", call.id, ": node ", id_, " reads group ", call.group, " at consistency ",
               static_cast<int>(call.consistency), " within ", Milliseconds(call.timeout), " ms");
  api_->ReadAsync(
      call.group, call.smid, /*query=*/"",
      [this, watch = StartWatch(call, std::move(then))](const Result<std::string>& answer) mutable {
        BeforeAnswer(watch.call, answer.status());
        checker_.EndRead(watch.call, answer.ok()
                                         ? Result<std::uint64_t>(std::stoull(answer.value()))
                                         : answer.status());
        Finish(watch);
      },
      {call.timeout, call.consistency, call.at_least});
  return call;
}

const Call& Host::ReadLog(Call request, Then then) {
  Call& call = BeginLogCall(std::move(request), Call::Kind::kReadLog);
  api_->ReadLogAsync(
      call.group, call.position,
      [this, watch = StartWatch(call, std::move(then))](const Result<LogPage>& page) mutable {
        BeforeLogAnswer(watch.call);
        checker_.EndReadLog(watch.call, page);
        Finish(watch);
      },
      {call.timeout, call.max_bytes});
  return call;
}

const Call& Host::WaitFor(Call request, Then then) {
  Call& call = BeginLogCall(std::move(request), Call::Kind::kWait);
  api_->WaitForAsync(
      call.group, call.position,
      [this, watch = StartWatch(call, std::move(then))](const Result<Position>& reached) mutable {
        BeforeAnswer(watch.call, reached.status());
        checker_.EndWait(watch.call, reached);
        Finish(watch);
      },
      {call.timeout});
  return call;
}

const Call& Host::Checkpoint(Call request, Then then) {
  Call& call = BeginLogCall(std::move(request), Call::Kind::kCheckpoint);
  api_->CheckpointAsync(
      call.group,
      [this, watch = StartWatch(call, std::move(then))](const Result<Position>& covered) mutable {
        BeforeLogAnswer(watch.call);
        checker_.EndCheckpoint(watch.call, covered);
        Finish(watch);
      },
      {call.timeout});
  return call;
}

void Host::PauseTrimming(bool paused) {
  SYNOD_CHECK(running());
  world_.Print("node ", id_, paused ? " pauses trimming" : " resumes trimming");
  if (paused) world_.Count("trimming paused");
  Inspect();
  trimming_paused_ = paused;
  for (const GroupId group : checker_.groups()) checker_.OnTrimmingPaused(id_, group, paused);
  paused ? api_->PauseTrimming() : api_->ResumeTrimming();
}

Call& Host::BeginLogCall(Call request, Call::Kind kind) {
  SYNOD_CHECK(running());
  request.node = id_;
  request.served_at_start = Serves(request.group);
  Inspect(request.group);
  Call& call = checker_.BeginLogCall(request, kind);
  world_.Print("call ", call.id, ": ", NameOf(kind), " on node ", id_, ", group ", call.group,
               " at ", call.position.instance, ".", call.position.index, " within ",
               Milliseconds(call.timeout), " ms");
  return call;
}

void Host::BeforeAnswer(const Call& call, const Status& status) {
  if (status.code() == StatusCode::kNotMember) Inspect(call.group);
  if (status.ok() && !Holds(call.group)) world_.Count("call routed");
}

void Host::BeforeLogAnswer(const Call& call) {
  if (!files_->powered()) checker_.ExcuseDiskFailures();
  Inspect(call.group);
}

Host::Watch Host::StartWatch(Call& call, Then then) const {
  const Duration slow_clock = call.timeout / 20;
  return {call, RunningTime() + call.timeout + slow_clock + config_.lease + kGrace,
          std::move(then)};
}

void Host::Finish(Watch& watch) {
  const Call& call = watch.call;
  checker_.Require(RunningTime() <= watch.due, "call ", call.id,
                   " ended long after its deadline: ", call.status);
  world_.Mix(call.id);
  world_.Mix(static_cast<std::uint64_t>(call.status.code()));
  world_.Count(Text(NameOf(call.kind), ": ", ToString(call.status.code()),
                    call.status.outcome_unknown() ? ", unknown" : ""));
  world_.Print("call ", call.id, " ends: ", call.status);
  if (watch.then) watch.then(call);
}

}  // namespace synod::sim
