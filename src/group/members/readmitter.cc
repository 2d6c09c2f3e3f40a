#include "group/members/readmitter.h"

#include <utility>

#include "group/members/change_plan.h"

namespace synod {

void Readmitter::Advance(Time now, bool tick) {
  if (std::exchange(version_, instance_.membership().version) != instance_.membership().version) {
    readmit_from_ = now + 10 * context_.settings.retry;  // A lease.
  }
  Propose(now, tick);
}

// A member that is up with another directory and may be readmitted unasked, or zero.
NodeId Readmitter::FindReturned() const {
  const NodeView& peers = context_.peers;
  for (const auto& [node, directory] : instance_.membership().seats) {
    if (peers.DirectoryOf(node) != directory && peers.IsUp(node) && peers.MayReadmit(node)) {
      return node;
    }
  }
  return {};
}

// The node counts as a voter at once, which costs nothing: its old self was as good as down, and
// its new self votes only when it has learned everything through this change.
void Readmitter::Propose(Time now, bool tick) {
  const Membership& membership = instance_.membership();
  readmission_due_ |= tick || !instance_.CanChange();
  const bool done =
      membership.version >= readmitting_in_ && instance_.chosen().instance > membership.since;
  if (now < readmitting_until_ && !done) return;
  readmitting_until_ = {};
  const NodeId node = readmission_due_ && instance_.CanChange() ? FindReturned() : NodeId{};
  const bool returned = node != NodeId{};
  readmission_due_ = returned || !instance_.CanChange();
  readmission_waits_ = returned && TooEarly(now);
  if (!pass_.Renew(returned && !readmission_waits_)) return;
  context_.services.reporter.Debug("group ", group_, ": readmitting node ", node);
  Membership next = NextMembership(membership);
  // Rare: a node that has lost its disk is readmitted.
  next.seats[node] = context_.peers.DirectoryOf(node);
  readmitting_in_ = next.version;
  readmitting_until_ = now + context_.settings.patience;
  instance_.ProposeChange(std::move(next), now);
}

}  // namespace synod
