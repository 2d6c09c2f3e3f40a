#include "sim/quorum_auditor.h"

#include <algorithm>

#include "base/overloaded.h"
#include "node/wire/wire.h"

namespace synod::sim {

bool QuorumAuditor::OnFrame(NodeId from, const Bytes& frame) {
  const std::optional<Envelope> envelope = DecodeFrame(frame);
  checker_.Require(envelope.has_value(), "node ", from, " has sent a malformed frame");
  if (!envelope || envelope->from != from) return false;
  bool is_new = false;
  for (const Envelope::Item& item : envelope->items) {
    if (const auto* message = std::get_if<Message>(&item.message)) {
      is_new |= OnMessage(from, item.group, *message);
    }
  }
  return is_new;
}

bool QuorumAuditor::OnMessage(NodeId from, GroupId group, const Message& message) {
  return std::visit(
      Overloaded{[&](const Prepare& prepare) {
                   return !std::exchange(reigns_[{group, prepare.ballot}].prepared, true);
                 },
                 [&](const Promise& promise) {
                   if (!promise.more) reigns_[{group, promise.ballot}].promised.insert(from);
                   return false;
                 },
                 [&](const Accepted& accepted) {
                   InstanceId& through = reigns_[{group, accepted.ballot}].accepted[from];
                   through = std::max(through, accepted.through);
                   return false;
                 },
                 [&](const Accept& accept) {
                   return OnLeading(group, accept.ballot, accept.chosen.instance);
                 },
                 [&](const Announce& announce) {
                   return OnLeading(group, announce.ballot, announce.chosen.instance);
                 },
                 [](const auto&) { return false; }},
      message);
}

// The first mark of a reign has been learned from others.
bool QuorumAuditor::OnLeading(GroupId group, const Ballot& ballot, InstanceId mark) {
  Reign& reign = reigns_[{group, ballot}];
  const bool first = !std::exchange(reign.led, true);
  if (!first && mark <= reign.mark) return false;
  reign.mark = mark;
  const GroupMembers* members = checker_.MembersAt(group, ballot.membership_version);
  if (members == nullptr) return first;
  const auto backs = [&](NodeId voter) {
    return voter == ballot.member ||
           (first ? reign.promised.contains(voter) : reign.accepted[voter] >= mark);
  };
  const auto backers = static_cast<std::size_t>(std::ranges::count_if(members->voters, backs));
  checker_.Require(2 * backers > members->voters.size(), "node ", ballot.member,
                   first ? " leads" : Text(" calls instance ", mark, " chosen"), " in group ",
                   group, " though no majority has answered its ballot");
  return first;
}

}  // namespace synod::sim
