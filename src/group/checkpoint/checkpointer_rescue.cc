// The checkpoints that disasters call for: one for a backup, and the first of a refounded cluster.
#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "base/text.h"
#include "group/checkpoint/checkpointer.h"

namespace synod {
namespace {

constexpr InstanceId kBlindLeap = InstanceId{1} << 40;

}  // namespace

std::string ExportName(GroupId group) { return Text(group, "-backup"); }

// It is written straight into the backup, and leaves this replica's own checkpoint as it is.
void Checkpointer::StartExport(const Exports::Waiting& call,
                               std::optional<InstanceId> halted_through) {
  exports_.Prolong(call.id);  // The caller may reuse the directory once it has its answer.
  const auto trust_no_machine = [](std::vector<ApplyState>& apply_states) {
    apply_states.back().refounded_at = std::numeric_limits<InstanceId>::max();
  };
  Order order{call.request, ExportName(group_), /*complete=*/true, /*room=*/0, trust_no_machine};
  order.reload = halted_through.has_value();
  Take(std::move(order), [this, id = call.id, halted_through](const Written& written) {
    taking_ = false;
    Export result = ExportOf(written);
    result.through = std::max(result.through, halted_through.value_or(0));
    exports_.Finish(id, std::move(result));
  });
}

// A halted replica has a checkpoint from before the trouble, and the log after that. If the
// checkpoint lacks the data of on-disk machines, those are reloaded to be copied, since an
// exception may have left them half changed.
bool Checkpointer::AdvanceHalted(const Halt& halt, const PeerNeeds& needs, Time now) {
  RemoveRetired();
  context_.disk.pinned_bytes -= std::exchange(pinned_bytes_, 0);
  calls_.Abandon(halt.why);
  export_floor_ = halt.chosen;
  const std::optional<Exports::Waiting> call = exports_.Front();
  if (busy() || applier_.progress().reloading) return call.has_value();
  pass_.Renew(false);
  if (needs.peer == NodeId{}) copy_too_large_ = false;
  // The next peer that asks has it tried again.
  if (now >= retry_at_ && failure_.code() != StatusCode::kUnsupported) failure_ = Status::Ok();
  const bool can_reload = !halt.hashing && applier_.CanReload();
  if (!call) {
    if ((needs.checkpoint || needs.stream) && CanCopyWhileHalted() && can_reload) {
      // Rare: a halted replica copies its on-disk state machines for a peer.
      needs.stream ? StartStream(needs.stream, /*reload=*/true)
                   : Start(/*complete=*/true, /*reload=*/true);
    }
    return !retired_.empty();
  }
  const std::shared_ptr<const Checkpoint> base = halt.suspect ? nullptr : Offerable();
  if (base || trimmed_ == 0) {
    exports_.Finish(call->id, Export{base, /*in_place=*/false, std::max(halt.chosen, instance())});
  } else if (halt.suspect || !current_ || !damage_.ok()) {
    exports_.Finish(call->id,
                    Error(halt.why.code(), halt.why.message(), ". Back up another member"));
  } else if (can_reload) {
    StartExport(*call, halt.chosen);
  }
  return true;
}

Export Checkpointer::ExportOf(const Written& written) const {
  if (written.ok()) return {written.value(), /*in_place=*/true, written.value()->instance()};
  // A group without snapshots takes no more checkpoints, so the log after its last one stays.
  const std::shared_ptr<const Checkpoint> base = Offerable();
  if (written.status().code() != StatusCode::kUnsupported || (!base && trimmed_ > 0)) {
    return {.checkpoint = nullptr, .failure = written.status()};
  }
  const InstanceId executed = applier_.progress().whole_instances();
  return {base, /*in_place=*/false, std::max(executed, base ? base->instance() : 0)};
}

// The old cluster may have gone further than the refounded log. If its positions were used anew:
//  1. An on-disk machine that has one of them, here or on a node that joins, would skip a command.
//  2. A term that was handed out as a fencing token would outrank those of the new masters.
// So the state as it stands replaces the log, at an instance that no cluster has reached: a group
// chooses far less than one in a microsecond.
void Checkpointer::Leap(const Applier::Progress& progress) {
  // Only a survivor's log has served a former cluster, and may lag behind its machines.
  if (context_.cluster.former_ids.empty() && progress.opened_at > leap_from_) {
    return applier_.Stop(
        GroupStopped(group_,
                     "an on-disk state machine has files that are newer than the backup. Move them "
                     "away to have them rebuilt from it"));
  }
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(
      std::max(context_.services.clock.WallTime(), WallTime{}).time_since_epoch());
  const InstanceId held = std::max({leap_from_, progress.opened_at, progress.term.value()});
  auto to = static_cast<InstanceId>(now.count());
  if (to <= held) {
    context_.services.reporter.Warning("group ", group_,
                                       ": the clock is behind an earlier refounding");
    to = held + kBlindLeap;
  }
  leap_to_ = to;
  const auto renumber = [to](std::vector<ApplyState>& apply_states) {
    apply_states.erase(apply_states.begin(), apply_states.end() - 1);
    apply_states.back().mark.instance = apply_states.back().refounded_at = to;
    apply_states.back().term_offset = 0;
  };
  Take({.parent = context_.settings.checkpoint_directory, .name = NextName(), .amend = renumber},
       [this](const Written& written) { OnLeapWritten(written); });
}

void Checkpointer::OnLeapWritten(const Written& written) {
  if (written.ok() && !stopped_) {
    taking_ = false;
    failure_ = Status::Ok();
    return Adopt(written.value(), [this, checkpoint = written.value()] {
      applier_.Restore(checkpoint);
      std::exchange(on_leap_, nullptr)(checkpoint->apply_state().mark, /*terms_only=*/false);
    });
  }
  OnWritten(written);
  if (written.status().code() != StatusCode::kUnsupported) return;
  if (applier_.progress().opened_at <= certain_through_) {
    return std::exchange(on_leap_, nullptr)({leap_to_}, /*terms_only=*/true);
  }
  const bool rebuilds = current_ == nullptr || Offerable() != nullptr;
  applier_.Stop(GroupStopped(
      group_,
      "an on-disk state machine is ahead of the recovered log, and another has no snapshots. Give "
      "that one snapshots",
      rebuilds ? ", or move the first one's files away to have them rebuilt from the log" : ""));
}

}  // namespace synod
