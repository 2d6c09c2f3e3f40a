#include "group/checkpoint/log_reader.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {

LogReader::LogReader(GroupId group, GroupContext& context, const Applier& applier,
                     const Checkpointer& checkpointer, const ReplayPoints& replay_points,
                     const Membership& membership)
    : group_(group),
      context_(context),
      applier_(applier),
      checkpointer_(checkpointer),
      replay_points_(replay_points),
      membership_(membership),
      calls_(group, context.queue_env),
      pass_(context.limiters.replays, group) {}

void LogReader::Advance(Time now) {
  if (reading_ || checkpointer_.adopting()) return;
  while (const std::optional<Calls::Waiting> call = calls_.Front()) {
    const InstanceId first = std::max<InstanceId>(call->request.from.instance, 1);
    const InstanceId executed = applier_.progress().once_executed();
    if (first <= checkpointer_.trimmed()) {
      calls_.Finish(call->id, Error(StatusCode::kTrimmed, "instance ", first,
                                    " is trimmed; the log of group ", group_,
                                    " starts at instance ", checkpointer_.trimmed() + 1));
    } else if (first > executed) {
      calls_.Finish(call->id, LogPage{{}, call->request.from});
    } else {
      if (!pass_.Renew(!context_.budgets.answers.spent() && now >= retry_at_)) return;
      ApplyState waypoint = replay_points_.LastBefore(first);
      if (cursor_.mark.instance >= first || cursor_.mark.instance <= waypoint.mark.instance) {
        cursor_ = std::move(waypoint);
      }
      reading_ = true;
      return context_.host.ReadPage(
          group_, cursor_.mark.instance + 1, executed,
          [this, call = *call](const Result<std::vector<Value>>& values) { OnPage(call, values); });
    }
  }
  pass_.Renew(false);
}

void LogReader::Stop(const Status& why) {
  calls_.Close(why);
  pass_.Renew(false);
}

// A call that is left unanswered is taken up again by Advance.
void LogReader::OnPage(const Calls::Waiting& call, const Result<std::vector<Value>>& values) {
  reading_ = false;
  if (cursor_.mark.instance < checkpointer_.trimmed()) return;
  if (values.status().code() == StatusCode::kCorruption) {
    retry_at_ = context_.services.clock.Now() + context_.settings.retry;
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
  const std::optional<std::vector<ApplyState::Proposal>> proposals = cursor_.Open(value);
  if (!proposals) return false;
  Position position{cursor_.mark.instance, 0};
  for (const ApplyState::Proposal& proposal : *proposals) {
    const ApplyState::Verdict verdict =
        cursor_.Judge(proposal, position.index, membership_.skipped);
    if (verdict != ApplyState::Verdict::kRepeat) cursor_.Consume(proposal);
    if (verdict == ApplyState::Verdict::kExecute && position >= from) {
      page.commands.push_back({proposal.entry.smid, std::string(proposal.entry.value), position,
                               cursor_.term, cursor_.time, proposal.origin});
      bytes += proposal.entry.value.size();
    }
    ++position.index;
  }
  return true;
}

}  // namespace synod
