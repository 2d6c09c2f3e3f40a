#include "group/membership_manager.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {

MembershipManager::MembershipManager(GroupId group, const GroupEnv& env, const Parts& parts)
    : group_(group),
      self_(env.settings.self),
      heartbeats_(env.heartbeats),
      instance_(parts.instance),
      messenger_(parts.messenger),
      clock_(parts.clock),
      status_(parts.status),
      gossip_(group, env.settings, env.peers, parts.messenger, parts.instance),
      server_(group, env.settings, env.services.reporter, env.peers, env.software, env.grants,
              env.heartbeats, env.limiters.readmissions, parts.instance, parts.applier),
      calls_(group, env.settings, env.queue_env, parts.messenger, parts.instance, env.software,
             server_) {}

void MembershipManager::ImposeSkip(std::optional<Position> failing_command) {
  if (const std::optional<Membership> next = calls_.PlanImposedSkip(failing_command)) {
    instance_.OnNotice(self_, *next, instance_.chosen());
  }
}

void MembershipManager::Serve(Time now, bool tick) {
  calls_.Ask(now);
  server_.Advance(status_.details().followers, now, tick, [this](NodeId to, ChangeReply reply) {
    if (to == self_) return calls_.OnReply(reply);
    messenger_.Send(to, std::move(reply));
  });
}

void MembershipManager::Publish(bool serves) {
  const Membership& membership = instance_.membership();
  const bool needs_former = instance_.chosen().instance < membership.since;
  const bool changed = std::exchange(new_directory_, false) || has_news();
  if (std::exchange(needs_former_, needs_former) != needs_former || changed) {
    heartbeats_.SetQuorum(group_, instance_.seated() ? &membership : nullptr, needs_former);
  }
  if (!changed && !status_.refusing() && !status_.recovering() && serves) return;
  const bool recovering =
      membership.seats.contains(self_) && (needs_former || !serves || !instance_.seated());
  const bool leaving = std::ranges::count(membership.former, self_) != 0 &&
                       !membership.destroyed() && !gossip_.settled();
  status_.PublishStanding(recovering, leaving);
  if (!changed) return;
  clock_.SetVoters(membership.voters);
  status_.PublishMembers(FindRefusal());
}

Status MembershipManager::FindRefusal() const {
  const Membership& membership = instance_.membership();
  if (instance_.seated() && membership.arriving != self_) return Status::Ok();
  if (instance_.seated()) {
    return Error(StatusCode::kNotMember, "group ", group_, " is still arriving on this node; its ",
                 "voters are ", Join(membership.voters));
  }
  if (membership.destroyed()) return Destroyed(group_);
  if (membership.seats.contains(self_)) {
    return Error(StatusCode::kNotMember, "group ", group_, " knows this node by another data ",
                 "directory, so it does not vote until it has been readmitted");
  }
  return Error(StatusCode::kNotMember, "this node is not a member of group ", group_,
               "; the voters that it knows of are ", Join(membership.voters));
}

bool MembershipManager::Answer(bool erased_durably, Time now, bool tick) {
  if (!instance_.membership().destroyed() || erased_durably) {
    calls_.Answer(gossip_, status_.details().unusual->refusal, now, tick);
  } else if (tick) {
    calls_.Expire(now);
  }
  const bool calling = !calls_.empty();
  const bool curious = (calling && status_.refusing()) || status_.leaving();
  return gossip_.Advance(now, tick, curious) || calling;
}

}  // namespace synod
