#include "instance/eligibility.h"

#include <variant>

#include "base/overloaded.h"

namespace synod {

// The mark is stored with or before any promise, so a majority of this version's promises or votes
// is a majority that durably has all that the earlier versions chose.
bool MayVote(const ProtocolSettings& settings, const Membership& membership, InstanceId chosen) {
  return membership.Seats(settings.self, settings.directory) && membership.IsVoter(settings.self) &&
         chosen >= membership.since;
}

bool MayHandle(const ProtocolSettings& settings, const Membership& membership, InstanceId chosen,
               NodeId from, const Message& message) {
  const auto seated = [&] { return membership.Seats(settings.self, settings.directory); };
  const auto follows = [&] { return seated() && chosen >= membership.since; };
  const auto votes = [&] { return MayVote(settings, membership, chosen); };
  const auto is_current = [&](const Ballot& ballot) {
    return ballot.membership_version == membership.version && membership.IsVoter(from);
  };
  const auto owns = [&](const Ballot& ballot) {
    return is_current(ballot) && ballot.member == from;
  };
  return std::visit(
      Overloaded{[&](const Fetch&) { return true; }, [&](const Fetched&) { return seated(); },
                 [&](const PreVote&) { return votes() && membership.IsVoter(from); },
                 [&](const PreVoteReply&) { return votes() && membership.IsVoter(from); },
                 [&](const Prepare& prepare) { return votes() && owns(prepare.ballot); },
                 [&](const Promise& promise) { return votes() && is_current(promise.ballot); },
                 [&](const Accept& accept) { return follows() && owns(accept.ballot); },
                 [&](const Announce& announce) { return follows() && owns(announce.ballot); },
                 [&](const Accepted&) { return votes(); },
                 [&](const Reject&) { return votes() && membership.seats.contains(from); }},
      message);
}

}  // namespace synod
