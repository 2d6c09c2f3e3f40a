#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "base/fifo.h"
#include "group/format/batch.h"
#include "instance/context.h"
#include "synod/pnode.h"

namespace synod {

// A proposal that was made on this node.
struct PendingProposal {
  Bytes entry;  // Encoded.
  ProposeCallback done;
  Time submitted;  // No earlier than the call. kNever until the clock has been read for it.
  Duration timeout;
  void* context = nullptr;
  Smid smid{};
  std::uint64_t min_application_version = 0;
  bool pinned = false;     // A state machine has `context`, so the proposal cannot end.
  bool ended = false;      // Its caller is answered. It may stay, since later ones cannot pass it.
  bool has_id = false;     // `entry` holds a ClientRequest.
  bool packed = false;     // `entry` may keep the entries of other proposals in memory.
  bool withdrawn = false;  // `entry` has been replaced by one that is never executed.

  Time deadline() const { return After(submitted, timeout); }
  std::size_t cost() const { return sizeof(PendingProposal) + entry.size(); }
};

// A group's proposals on this node, in order: first the window of those that have a sequence
// number, and then those that wait for one. It knows which must be sent, or sent again. They are
// consumed only in order, so after a loss all are sent again from the first that is missing. Not
// thread-safe.
class SendWindow {
 public:
  // `first` is the first sequence number that it gives.
  explicit SendWindow(const ProtocolSettings& settings, std::uint64_t first = 1)
      : settings_(settings),
        floor_(first),
        next_to_send_(first),
        chosen_(first - 1),
        executed_(first - 1) {}

  // The window holds the sequence numbers from floor() up to end(), which is the next to be given.
  std::uint64_t floor() const { return floor_; }
  std::uint64_t end() const { return floor_ + numbered_; }
  std::size_t bytes() const { return bytes_; }  // The sum of the costs of the window's proposals.

  std::size_t numbered() const { return numbered_; }
  std::size_t waiting() const { return proposals_.size() - numbered_; }

  // A caller may change the proposals, and add one that waits, but not remove any.
  Fifo<PendingProposal>& proposals() { return proposals_; }
  const Fifo<PendingProposal>& proposals() const { return proposals_; }

  // Null if it is outside the window.
  PendingProposal* Find(std::uint64_t sequence) {
    return sequence < floor_ || sequence >= end() ? nullptr : &proposals_[sequence - floor_];
  }

  // Gives the first proposal that waits the next sequence number.
  void NumberNext() {
    SYNOD_CHECK(waiting() > 0);
    bytes_ += proposals_[numbered_++].cost();
  }

  // Gives a proposal of the window another entry, to be sent from now on.
  void Replace(PendingProposal& proposal, Bytes entry) {
    bytes_ = bytes_ - proposal.entry.size() + entry.size();
    proposal.entry = std::move(entry);
    proposal.packed = false;
  }

  // Removes the proposals that have ended while they waited. Returns their cost.
  std::size_t DropEndedWaiting();

  std::uint64_t first_unchosen() const;  // No earlier one is sent again, but after a Restart.
  std::uint64_t next_to_send() const { return next_to_send_; }
  bool has_unsent() const { return next_to_send_ < end(); }
  const PendingProposal& TakeUnsent() {
    const PendingProposal* proposal = Find(next_to_send_++);
    SYNOD_CHECK(proposal != nullptr);
    return *proposal;
  }

  // Appends the encoded entries of `count` proposals of the window, from the number `first` on.
  void AppendEntries(std::uint64_t first, std::uint64_t count, std::string& out) const;

  // The proposals that were taken have been sent, so the wait for them to be chosen begins.
  void OnSent(Time now);

  // For each chosen run of this session, in order. Its proposals must have been in the window.
  void OnChosen(const Run& run, Time now);

  void OnExecuted(std::uint64_t sequence);  // The proposals through `sequence` are consumed.
  void OnMasterChanged();

  // The sending passes between the router and the replica, and all that is not executed is sent
  // again. A replica `replays` the log, and so may yet call OnChosen for runs of long ago.
  void Restart(bool replays);
  std::uint64_t first_unexecuted() const { return std::max(floor_, executed_ + 1); }

  // Nothing is sent again while the last sending is known to be `under_way`.
  void Tick(Time now, bool under_way);

  // None of the present proposals will be sent again, or waits to be executed. DropEnded must
  // follow.
  void GiveUp();

  // Removes ended proposals from the front. Returns their cost.
  std::size_t DropEnded();

 private:
  Duration ResendDelay();
  void Rewind();

  const ProtocolSettings& settings_;
  Fifo<PendingProposal> proposals_;
  std::size_t numbered_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t floor_;
  std::uint64_t next_to_send_;
  std::uint64_t chosen_;         // The last sequence number that the chosen values will consume.
  std::uint64_t executed_;       // The last that they have consumed.
  std::uint64_t inherited_ = 0;  // The last that was given before a Restart that replays, or zero.
  Time resend_at_ = kNever;
  int timeouts_ = 0;  // Since a run was last chosen in order. Each doubles the wait, up to twice.
  bool rewound_ = false;  // For a gap, since a run was last chosen in order.
};

}  // namespace synod
