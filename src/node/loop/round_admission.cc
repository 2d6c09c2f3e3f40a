#include "node/loop/round_admission.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {
namespace {

constexpr std::size_t kRoundBytes = std::size_t{4} << 20;

}  // namespace

void RoundAdmission::BeginRound(bool open) {
  SYNOD_CHECK(!last_proposer_ && !unsated_);
  allowance_ = open ? kRoundBytes : 0;
  if (open) starved_.Drain([this](GroupId group) { run_queue_.Add(group, Turn::kFast); });
}

bool RoundAdmission::MayPropose(GroupId group) {
  if (allowance_ > 0 && !unchosen_.spent()) return true;
  if (group == last_proposer_) {
    unsated_ = group;
  } else {
    starved_.Add(group);
  }
  return false;
}

void RoundAdmission::CountProposed(GroupId group, std::size_t bytes) {
  SYNOD_CHECK(allowance_ > 0);
  allowance_ -= std::min(allowance_, bytes);
  last_proposer_ = group;
}

void RoundAdmission::OnAppend(std::optional<Ticket> sync) {
  // The group that has used up the round goes behind those that got nothing.
  if (const auto group = std::exchange(unsated_, std::nullopt)) starved_.Add(*group);
  if (!std::exchange(last_proposer_, std::nullopt) || !sync) return;
  hold_.until_synced = *sync;
  proposed_as_master_ = unchosen_.used() > 0;
}

bool RoundAdmission::EndRound(const Disk& disk) {
  // A majority may be quicker than this node's disk. New values then go on without waiting for this
  // node's sync, and its log falls behind by a bounded amount.
  const bool overtaken = unchosen_.used() == 0 && (proposed_as_master_ || disk.slow);
  const bool skips_sync = overtaken && disk.synced < hold_.until_synced && disk.has_room;
  if (skips_sync) hold_.until_synced = 0;
  return skips_sync;
}

}  // namespace synod
