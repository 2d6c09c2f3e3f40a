#include "group/status_publisher.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/format/membership_format.h"
#include "group/format/state_records.h"
#include "group/repair/digests.h"

namespace synod {
namespace {

// Moves a group into or out of one of the GroupCounts.
void Recount(int& count, bool was_counted, bool is_counted) {
  count += static_cast<int>(is_counted) - static_cast<int>(was_counted);
  SYNOD_CHECK(count >= 0);
}

Following FollowingOf(const Proposer::Follower& follower) {
  return {follower.id, follower.directory, follower.epoch};
}

}  // namespace

void StatusPublisher::PublishFollowers() {
  const Proposer* proposer = instance_.proposer();
  const auto voters = [&] {
    return proposer->followers() | std::views::filter(&Proposer::Follower::votes);
  };
  const InstanceId own_term = proposer != nullptr ? proposer->term_instance() : 0;
  if (own_term == details().own_term_instance &&
      (proposer == nullptr || std::ranges::equal(voters(), details().followers, {}, FollowingOf))) {
    return;
  }
  Recount(counts_.led, details().own_term_instance != 0, own_term != 0);
  board_.details.Update([&](Details& next) {
    next.own_term_instance = own_term;
    next.followers.clear();
    if (proposer == nullptr) return;
    std::ranges::transform(voters(), std::back_inserter(next.followers), FollowingOf);
  });
}

void StatusPublisher::Abdicate() {
  board_.details.Update([](Details& next) { next.own_term_instance = 0; });
}

void StatusPublisher::PublishMaster(const std::optional<Ballot>& master,
                                    const Applier::Progress& progress) {
  const bool known = master == progress.term_ballot && progress.stopped.ok();
  const NodeId node = known ? progress.term_ballot.member : NodeId{};
  const Term term = known ? progress.term : Term{};
  if (term == details().term) return;
  board_.details.Update([&](Details& next) {
    next.master = node;
    next.term = term;
    next.term_instance = known ? progress.term_instance() : 0;
  });
  if (node == self_) services_.meter.Record(Series::kElectionsWon);
  if (known)
    services_.reporter.Debug("group ", group_, ": node ", node, " is master in term ", term);
  events_.Publish({.kind = EventKind::kMasterChanged, .group = group_, .node = node, .term = term});
}

void StatusPublisher::PublishLag(bool behind) {
  if (behind != board_.behind) Recount(counts_.behind, board_.behind.exchange(behind), behind);
  const Proposer* proposer = instance_.proposer();
  if (proposer == nullptr && details().replicas.empty()) return;
  const InstanceId chosen = instance_.chosen().instance;
  board_.details.Update([&](Details& next) {
    next.replicas.clear();
    if (proposer == nullptr) return;
    for (const Proposer::Follower& follower : proposer->followers()) {
      if (follower.id == self_) continue;
      const InstanceId durable = std::max(follower.accepted, follower.chosen);
      next.replicas.push_back({follower.id, durable, chosen - std::min(chosen, durable)});
    }
  });
}

void StatusPublisher::PublishMembers(Status refusal) {
  using Seat = StatusBoard::Seat;
  const Membership& membership = instance_.membership();
  SYNOD_CHECK(instance_.seated() || !refusal.ok());
  SYNOD_CHECK(membership.version >= details().members.version);
  const Event event{.kind = EventKind::kMembershipChanged,
                    .group = group_,
                    .members = MembersOf(membership),
                    .status = std::move(refusal)};
  // A replica that is readmitted has more to wait for than the election.
  if (membership.version > 1 && membership.version == details().members.version + 1 &&
      board_.seat != Seat::kLost) {
    board_.changed_at = services_.clock.Now();
  }
  Count(-1);
  board_.details.Update([&](Details& next) {
    next.members = event.members;
    if (next.unusual.edited() || !event.status.ok() || !membership.skipped.empty() ||
        membership.placed()) {
      StatusBoard::Unusual& unusual = next.unusual.Edit();
      unusual.refusal = event.status;
      unusual.skipped = membership.skipped;
      unusual.arriving = membership.arriving;
      unusual.preferred = membership.preferred;
      unusual.roster = membership.roster;
    }
    // Under the lock, so that a reader who holds it finds the seat and the refusal in agreement.
    board_.seat = event.status.ok()                  ? Seat::kHeld
                  : instance_.seated()               ? Seat::kArriving
                  : membership.seats.contains(self_) ? Seat::kLost
                                                     : Seat::kNone;
  });
  Count(1);
  ++counts_.changes;
  services_.reporter.Debug("group ", group_, ": members version ", membership.version, ": voters ",
                           Join(membership.voters), "; observers ", Join(event.members.observers));
  if (!membership.destroyed()) events_.Publish(event);
}

// Adds the published members to the counts that depend on them, or takes them out.
void StatusPublisher::Count(int sign) {
  const GroupMembers& members = details().members;
  if (members.voters.empty()) return;
  if (board_.seat == StatusBoard::Seat::kNone) {
    counts_.left += sign;
  } else if (group_ >= kFirstCreatedGroup) {
    const std::size_t size = members.voters.size() + members.observers.size();
    counts_.created_by_size[size] += sign;
    if (counts_.created_by_size[size] == 0) counts_.created_by_size.erase(size);
  }
}

void StatusPublisher::PublishDeparture() {
  SYNOD_CHECK(board_.seat == StatusBoard::Seat::kNone);
  Count(-1);
  ++counts_.changes;
}

void StatusPublisher::PublishStanding(bool recovering, bool leaving) {
  Recount(counts_.recovering, std::exchange(recovering_, recovering), recovering);
  Recount(counts_.leaving, board_.leaving.exchange(leaving), leaving);
}

void StatusPublisher::PublishRestore(InstanceId restored) {
  if (std::exchange(restored_, restored) == restored || restored == 0) return;
  events_.Publish({.kind = EventKind::kStateRestored, .group = group_, .instance = restored});
}

void StatusPublisher::PublishLog(LogExtent extent) {
  const Details& shown = details();
  if (shown.checkpoint == extent.checkpoint && shown.trimmed == extent.trimmed &&
      shown.pin == extent.pin && shown.unusual->pin_detail == extent.pin_detail) {
    return;
  }
  board_.details.Update([&](Details& next) {
    next.checkpoint = extent.checkpoint;
    next.trimmed = extent.trimmed;
    next.pin = extent.pin;
    if (next.unusual->pin_detail != extent.pin_detail)
      next.unusual.Edit().pin_detail = std::move(extent.pin_detail);
  });
}

void StatusPublisher::PublishDamage(Status damage) {
  const bool damaged = !damage.ok() && instance_.seated();
  Recount(counts_.damaged, std::exchange(damaged_, damaged), damaged);
  if (damage.message() == details().unusual->damage.message()) return;
  if (!damage.ok() && instance_.undecidable() != 0) {
    services_.reporter.Error("group ", group_, ": ", damage.message());
  }
  board_.details.Update([&](Details& next) { next.unusual.Edit().damage = std::move(damage); });
}

void StatusPublisher::PublishQuarantine(bool quarantined) {
  if (quarantined == details().unusual->quarantined) return;
  board_.details.Update([&](Details& next) { next.unusual.Edit().quarantined = quarantined; });
}

void StatusPublisher::PublishComparison(Comparison comparison) {
  const Comparison& last = details().unusual->comparison;
  if (const Status why = DescribeDivergence(comparison);
      !why.ok() && (comparison.diverged != last.diverged || comparison.disputed != last.disputed)) {
    services_.reporter.Error("group ", group_, ": ", why.message());
  }
  board_.details.Update(
      [&](Details& next) { next.unusual.Edit().comparison = std::move(comparison); });
}

void StatusPublisher::PublishStop(const Status& why) {
  services_.reporter.Error(why.message());
  events_.Publish({.kind = EventKind::kGroupStopped, .group = group_, .status = why});
}

void StatusPublisher::PublishDestruction() const {
  events_.Publish({.kind = EventKind::kGroupDestroyed, .group = group_});
}

}  // namespace synod
