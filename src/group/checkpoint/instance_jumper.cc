#include "group/checkpoint/instance_jumper.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/check.h"

namespace synod {
namespace {

// How far a group jumps if the wall clock is of no use.
constexpr InstanceId kBlindJump = InstanceId{1} << 40;

}  // namespace

void InstanceJumper::Require(InstanceId from, InstanceId certain, OnJump on_jump) {
  SYNOD_CHECK(!pending());
  jump_ = std::make_unique<Jump>(Jump{from, certain, std::move(on_jump)});
}

void InstanceJumper::JumpInstance(const Applier::Progress& progress) {
  SYNOD_CHECK(CanJump(progress));
  // A surviving member's log may lag behind its state machines. A log that has served no former
  // cluster comes from a backup, and may not.
  if (cluster_.former_ids.empty() && progress.opened_at > jump_->from) {
    return state_.Stop(
        GroupStopped(group_,
                     "an on-disk state machine has files that are newer than the backup. Move them "
                     "away to have them rebuilt from it"));
  }
  const InstanceId to = ChooseTarget(progress);
  const auto renumber = [to](std::vector<ApplyState>& apply_states) {
    apply_states.erase(apply_states.begin(), apply_states.end() - 1);
    apply_states.back().mark.instance = apply_states.back().forced_at = to;
    apply_states.back().term_offset = 0;
  };
  taker_.TakeAmended(
      renumber, [this, to](const CheckpointTaker::Written& written) { OnWritten(to, written); });
}

InstanceId InstanceJumper::ChooseTarget(const Applier::Progress& progress) const {
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(
      std::max(services_.clock.WallTime(), WallTime{}).time_since_epoch());
  const InstanceId used = std::max({jump_->from, progress.opened_at, progress.term.value()});
  if (const auto to = static_cast<InstanceId>(now.count()); to > used) return to;
  services_.reporter.Warning("group ", group_,
                             ": the clock is behind that of an earlier forced cluster");
  return used + kBlindJump;
}

void InstanceJumper::OnWritten(InstanceId to, const CheckpointTaker::Written& written) {
  SYNOD_CHECK(pending());
  if (written.ok()) {
    return store_.Adopt(written.value(), [this, checkpoint = written.value()] {
      state_.Restore(checkpoint);
      Finish(checkpoint->apply_state().mark, /*terms_only=*/false);
    });
  }
  if (written.status().code() != StatusCode::kUnsupported) return;  // It will be tried again.
  if (state_.progress().opened_at <= jump_->certain) return Finish({to}, /*terms_only=*/true);
  const bool can_rebuild = store_.current() == nullptr || store_.SelfContained() != nullptr;
  state_.Stop(GroupStopped(
      group_,
      "an on-disk state machine is ahead of the recovered log, and another has no snapshots. Give "
      "that one snapshots",
      can_rebuild ? ", or move the first one's files away to have them rebuilt from the log" : ""));
}

void InstanceJumper::Finish(const Mark& to, bool terms_only) {
  std::exchange(jump_, nullptr)->on_jump(to, terms_only);
}

}  // namespace synod
