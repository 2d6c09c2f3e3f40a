#include "group/checkpoint/log_reader.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/format/unwrap.h"

namespace synod {

LogReader::LogReader(GroupId group, const ProtocolSettings& settings, const Clock& clock,
                     GroupLog& log, const CallQueueEnv& queue_env, ConcurrencyLimiter& limiter,
                     const Applier& applier, const CheckpointStore& store,
                     const ReplayPoints& replay_points, const Membership& membership)
    : group_(group),
      settings_(settings),
      clock_(clock),
      log_(log),
      answers_(queue_env.answers),
      applier_(applier),
      store_(store),
      replay_points_(replay_points),
      membership_(membership),
      calls_(group, queue_env),
      permit_(limiter, group) {}

void LogReader::Advance(Time now) {
  if (reading_ || store_.adopting()) return;
  while (const std::optional<Calls::Waiting> call = calls_.Front()) {
    const InstanceId first = std::max<InstanceId>(call->request.from.instance, 1);
    const InstanceId executed = applier_.progress().once_executed();
    if (first <= store_.trimmed()) {
      calls_.Finish(call->id, Error(StatusCode::kTrimmed, "instance ", first,
                                    " is trimmed; the log of group ", group_,
                                    " starts at instance ", store_.trimmed() + 1));
    } else if (first > executed) {
      calls_.Finish(call->id, LogPage{{}, call->request.from});
    } else {
      if (!permit_.Renew(!answers_.spent() && now >= retry_at_)) return;
      ApplyState replay_point = replay_points_.LastBefore(first);
      if (cursor_.mark.instance >= first || cursor_.mark.instance <= replay_point.mark.instance) {
        cursor_ = std::move(replay_point);
      }
      reading_ = true;
      return log_.ReadPage(
          group_, cursor_.mark.instance + 1, executed,
          [this, call = *call](const Result<std::vector<Value>>& values) { OnPage(call, values); });
    }
  }
  permit_.Renew(false);
}

void LogReader::Stop(const Status& why) {
  calls_.Close(why);
  permit_.Renew(false);
}

// A call that is left unanswered is taken up again by Advance.
void LogReader::OnPage(const Calls::Waiting& call, const Result<std::vector<Value>>& values) {
  SYNOD_CHECK(reading_);
  reading_ = false;
  if (cursor_.mark.instance < store_.trimmed()) return;
  if (values.status().code() == StatusCode::kCorruption) {
    retry_at_ = clock_.Now() + settings_.retry;
    return;
  }
  if (!values.ok()) return calls_.Finish(call.id, values.status());
  const Request& request = call.request;
  LogPage page;
  std::size_t bytes = 0;
  for (const Value& value : values.value()) {
    if (!Replay(value, request.from, page, bytes)) {
      cursor_ = {};
      return calls_.Finish(call.id,
                           Error(StatusCode::kCorruption, "the log holds a malformed value"));
    }
    if (cursor_.mark.instance >= request.from.instance && bytes >= request.max_bytes) break;
  }
  if (cursor_.mark.instance < request.from.instance) return;
  page.next = {cursor_.mark.instance + 1, 0};
  bytes += page.commands.size() * sizeof(LoggedCommand);
  calls_.Finish(call.id, std::move(page), bytes);
}

bool LogReader::Replay(const Value& value, Position from, LogPage& page, std::size_t& bytes) {
  std::optional<ApplyState::Proposals> proposals = cursor_.Open(value);
  if (!proposals) return false;
  Position position{cursor_.mark.instance, 0};
  for (; !proposals->empty(); proposals->Pop(), ++position.index) {
    const ApplyState::Proposal& proposal = proposals->front();
    const ApplyState::Verdict verdict =
        cursor_.Judge(proposal, position.index, membership_.skipped);
    if (verdict != ApplyState::Verdict::kRepeat) cursor_.Consume(proposal);
    if (verdict != ApplyState::Verdict::kExecute || position < from) continue;
    const UnwrappedEntry entry = Unwrap(proposal.entry);
    if (entry.request && applier_.results().Get().ids().WasPassedOver(position)) continue;
    if (entry.malformed) return false;
    page.commands.push_back({entry.smid, std::string(entry.value), position, cursor_.term,
                             cursor_.time, proposal.origin, entry.wake_up});
    bytes += entry.value.size();
  }
  return true;
}

}  // namespace synod
