#include "group/members/readmitter.h"

#include <utility>

#include "group/members/change_plan.h"

namespace synod {

void Readmitter::Advance(Time now, bool tick) {
  if (std::exchange(version_, instance_.membership().version) != instance_.membership().version) {
    readmit_from_ = now + 10 * settings_.retry;  // A lease.
  }
  Propose(now, tick);
}

// A member that is up with another directory and may be readmitted unasked, or zero.
NodeId Readmitter::FindReturned() const {
  for (const auto& [node, directory] : instance_.membership().seats) {
    if (peers_.DirectoryOf(node) != directory && peers_.IsUp(node) && peers_.MayReadmit(node)) {
      return node;
    }
  }
  return {};
}

// The node counts as a voter at once, which costs nothing: its old self was as good as down, and
// its new self votes only when it has learned everything through this change.
void Readmitter::Propose(Time now, bool tick) {
  const Membership& membership = instance_.membership();
  must_search_ |= tick || !instance_.CanChange();
  const bool done =
      membership.version >= readmitting_in_ && instance_.chosen().instance > membership.since;
  if (now < readmitting_until_ && !done) return;
  readmitting_until_ = {};
  const NodeId node = must_search_ && instance_.CanChange() ? FindReturned() : NodeId{};
  const bool returned = node != NodeId{};
  must_search_ = returned || !instance_.CanChange();
  waits_ = returned && TooEarly(now);
  if (!permit_.Renew(returned && !waits_)) return;
  reporter_.Debug("group ", group_, ": readmitting node ", node);
  Membership next = NextMembership(membership);
  // Rare: a node that has lost its disk is readmitted.
  next.seats[node] = peers_.DirectoryOf(node);
  readmitting_in_ = next.version;
  readmitting_until_ = now + settings_.patience;
  instance_.ProposeChange(std::move(next), now);
}

}  // namespace synod
