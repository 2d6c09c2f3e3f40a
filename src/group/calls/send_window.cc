#include "group/calls/send_window.h"

#include <algorithm>

#include "base/check.h"
#include "group/format/exactly_once.h"

namespace synod {

void SendWindow::AppendEntries(std::uint64_t first, std::uint64_t count, std::string& out) const {
  SYNOD_CHECK(first >= floor_ && first + count <= end());
  std::string_view piece;  // Entries that lie back to back in memory are copied at once.
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view entry = proposals_[first - floor_ + i].entry.view();
    if (entry.data() == piece.data() + piece.size()) {
      piece = {piece.data(), piece.size() + entry.size()};
    } else {
      out += std::exchange(piece, entry);
    }
  }
  out += piece;
}

void SendWindow::OnSent(Time now) {
  if (resend_at_ == kNever) resend_at_ = now + ResendDelay();
}

// Applies the rule that execution will apply later, so that a slow state machine causes no resends.
void SendWindow::OnChosen(const Run& run, Time now) {
  // A replayed run may have followed a gap when it was chosen, though the gap has been filled
  // since. Only its execution can tell whether it was consumed.
  if (run.first <= inherited_) return;
  const std::uint64_t last = run.first + run.count - 1;
  switch (JudgeSequence(chosen_, run.floor, run.first, last)) {
    case Sequencing::kRepeat:
      break;
    case Sequencing::kNext:
      chosen_ = last;
      next_to_send_ = std::max(next_to_send_, chosen_ + 1);
      rewound_ = false;
      timeouts_ = 0;
      resend_at_ = next_to_send_ > chosen_ + 1 ? now + ResendDelay() : kNever;
      break;
    case Sequencing::kAfterGap:
      // The runs that are still on their way will come after the gap too: one rewind covers all.
      if (!std::exchange(rewound_, true)) {
        // Rare: proposals are sent again because one was skipped.
        Rewind();
      }
      break;
  }
}

void SendWindow::OnExecuted(std::uint64_t sequence) {
  // Only a forged run has a number that was never given. Sending must not go on from there.
  executed_ = std::max(executed_, std::min(sequence, end() - 1));
  chosen_ = std::max(chosen_, executed_);  // OnChosen does not see what a checkpoint passes over.
}

void SendWindow::OnMasterChanged() {
  timeouts_ = 0;
  Rewind();
}

void SendWindow::Restart(bool replays) {
  inherited_ = replays ? end() - 1 : 0;
  chosen_ = executed_;
  rewound_ = false;
  OnMasterChanged();
}

void SendWindow::Tick(Time now, bool under_way) {
  // The wait for an answer begins when the values have left.
  if (under_way && resend_at_ != kNever) resend_at_ = now + ResendDelay();
  if (now >= resend_at_) {
    // Rare: proposals are sent again after a timeout.
    timeouts_ = std::min(timeouts_ + 1, 2);
    Rewind();
  }
}

void SendWindow::GiveUp() {
  chosen_ = executed_ = end() - 1;
  resend_at_ = kNever;
}

// A proposal that is chosen keeps its place until it is executed, even if its caller has given up.
// Otherwise callers with short deadlines could run ever further ahead of a slow state machine.
std::size_t SendWindow::DropEnded() {
  std::size_t freed = 0;
  while (numbered_ > 0 && proposals_.front().ended && (floor_ <= executed_ || floor_ > chosen_)) {
    freed += proposals_.front().cost();
    proposals_.DropFront();
    --numbered_;
    ++floor_;
  }
  SYNOD_CHECK(freed <= bytes_);
  bytes_ -= freed;
  SYNOD_CHECK((numbered_ == 0) == (bytes_ == 0));
  next_to_send_ = std::max(next_to_send_, first_unchosen());
  return freed;
}

std::size_t SendWindow::DropEndedWaiting() {
  std::size_t freed = 0;
  proposals_.EraseIf(numbered_, [&](const PendingProposal& proposal) {
    if (proposal.ended) freed += proposal.cost();
    return proposal.ended;
  });
  return freed;
}

std::uint64_t SendWindow::first_unchosen() const { return std::max(floor_, chosen_ + 1); }

// This is no Backoff, since the wait that is doubled depends on the proposal that is waited for.
Duration SendWindow::ResendDelay() {
  const PendingProposal* oldest = Find(first_unchosen());
  const Duration slack = oldest != nullptr ? settings_.Slack(oldest->entry.size()) : Duration{};
  return (5 * settings_.retry + slack) * (1 << timeouts_);
}

void SendWindow::Rewind() {
  next_to_send_ = first_unchosen();
  resend_at_ = kNever;
}

}  // namespace synod
