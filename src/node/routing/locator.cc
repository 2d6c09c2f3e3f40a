#include "node/routing/locator.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "group/format/membership_format.h"
#include "node/routing/own_location.h"

namespace synod {
namespace {

constexpr std::size_t kMaxKnown = 65536;  // About 20 MB.
constexpr int kAskRetries = 3;

}  // namespace

const Locator::Location* Locator::Find(GroupId group) const {
  const auto found = known_.own().find(group);
  return found == known_.own().end() ? nullptr : &found->second;
}

void Locator::Doubt(GroupId group) {
  if (Find(group) == nullptr) return;
  known_.Update([&](auto& known) { known.at(group).confirmed = false; });
}

GroupMembers Locator::LastKnown(GroupId group) const {
  GroupMembers members = known_.Read([&](const auto& known) {
    const auto found = known.find(group);
    return found == known.end() ? GroupMembers() : MembersOf(found->second.membership);
  });
  if (const std::optional<std::string> tombstone = env_.loop.groups().Tombstone(group)) {
    const Membership last = DecodeMembership(*tombstone).value_or(Membership());
    if (last.version > members.version) members = MembersOf(last);
  }
  return members;
}

void Locator::Search(GroupId group, bool thorough, Done done) {
  const auto [place, added] = inquiries_.try_emplace(group);
  if (added) {
    place->second.number = ++last_inquiry_;
    Doubt(group);
    due_.insert(group);
  }
  place->second.thorough |= thorough;
  if (done) place->second.waiters.push_back(std::move(done));
}

void Locator::Advance() {
  Asks asks;
  while (!due_.empty()) {
    const GroupId group = due_.extract(due_.begin()).value();
    const auto inquiry = inquiries_.find(group);
    if (inquiry == inquiries_.end()) continue;
    const std::optional<Status> end = Step(group, inquiry->second, asks);
    if (!end) continue;
    std::vector<Done> waiters = std::move(inquiry->second.waiters);
    inquiries_.erase(inquiry);
    for (Done& done : waiters) done(*end);
  }
  for (auto& [node, inquiries] : asks) Ask(node, std::move(inquiries));
}

// Null while the search goes on.
std::optional<Status> Locator::Step(GroupId group, Inquiry& inquiry, Asks& asks) {
  if (inquiry.asked.insert(env_.self()).second) {
    if (Find(group) == nullptr && group < kFirstCreatedGroup) {
      const Membership founders = FoundersOf(env_.control.directory.identity());
      routing::Location first;
      first.set_group(group.value());
      first.set_membership(EncodeMembership(founders));
      Learn(env_.self(), first, env_.Now());
    }
    if (const std::optional<routing::Location> own = OwnLocation(env_, group)) {
      Learn(env_.self(), *own, env_.Now());
    }
  }
  const Location* const location = Find(group);
  if (inquiry.master_answered || (location != nullptr && location->membership.destroyed())) {
    return Verdict(group, inquiry);
  }
  const Time now = env_.Now();
  const auto ask = [&](NodeId node) {
    if (!env_.peers().IsReachable(node, now) || !env_.Routes(node)) return;
    if (!inquiry.asked.insert(node).second) return;
    ++inquiry.awaited;
    asks[node].emplace_back(group, inquiry.number);
  };
  if (location != nullptr) {
    for (const auto& [node, directory] : location->membership.seats) ask(node);
  }
  if (inquiry.awaited == 0 && (inquiry.thorough || location == nullptr || !location->confirmed)) {
    for (const NodeId node : env_.peers().Peers()) ask(node);
  }
  return inquiry.awaited == 0 ? std::optional(Verdict(group, inquiry)) : std::nullopt;
}

Status Locator::Verdict(GroupId group, const Inquiry& inquiry) const {
  const Location* const location = Find(group);
  if (location != nullptr && location->membership.destroyed()) return Destroyed(group);
  if (location != nullptr && location->confirmed) return Status::Ok();
  const SoftwareTable& software = env_.control.peers.software();
  const Time now = env_.Now();
  const auto is_old = [&](NodeId node) {
    return env_.peers().IsReachable(node, now) && software.Find(node) != nullptr &&
           !env_.Routes(node);
  };
  if (location != nullptr) {
    const std::vector<NodeId>& voters = location->membership.voters;
    const bool old = std::ranges::any_of(voters, is_old);
    return Error(old ? StatusCode::kNotMember : StatusCode::kNotReady, "no member of group ", group,
                 old ? " that runs release 1.1" : "", " has answered; the voters were last ",
                 Join(voters));
  }
  std::vector<NodeId> silent = env_.peers().Peers();
  std::erase_if(silent, [&](NodeId node) {
    return inquiry.answered.contains(node) || is_old(node) || env_.control.roster.IsRetired(node);
  });
  const auto may_hold = [&](NodeId node) {
    const Software* const last = software.Find(node);
    if (env_.IsYoung(now) || env_.peers().IsReachable(node, now)) return true;
    return last != nullptr && last->fewest_members != 0 && last->fewest_members <= silent.size();
  };
  const std::string unfounded = env_.peers().WhyNotFounded();
  if (unfounded.empty() && std::ranges::none_of(silent, may_hold)) {
    return Error(StatusCode::kUnknownGroup, "no node holds a group ", group);
  }
  return Error(StatusCode::kNotReady, "group ", group, " has not been found",
               unfounded.empty() ? "; these nodes have not answered: " + Join(silent) : unfounded);
}

void Locator::Ask(NodeId node, std::vector<std::pair<GroupId, std::uint64_t>> inquiries) {
  routing::Request request;
  for (const auto& [group, number] : inquiries) request.mutable_locate()->add_groups(group.value());
  const Time now = env_.Now();
  client_.Call(node, GroupId{}, std::move(request), {}, now + kAskRetries * env_.settings().retry,
               [this, node, now, inquiries = std::move(inquiries)](const Answer& answer) {
                 if (env_.node.halted) return;
                 for (const routing::Location& told : answer.response.locations())
                   Learn(node, told, now);
                 for (const auto& [group, number] : inquiries) {
                   const auto inquiry = inquiries_.find(group);
                   if (inquiry == inquiries_.end() || inquiry->second.number != number) continue;
                   --inquiry->second.awaited;
                   if (answer.status.ok()) inquiry->second.answered.insert(node);
                   due_.insert(group);
                 }
               });
}

// Newer members are passed on to this node's replica too, since the members that it knows, who
// would otherwise tell it, may all have left the group.
void Locator::Learn(NodeId from, const routing::Location& told, Time asked_at) {
  const GroupId id{told.group()};
  std::optional<Membership> membership = DecodeMembershipOf(id, told.membership());
  if (!membership) return;
  const std::uint64_t version = membership->version;
  Group* const replica = from != env_.self() ? env_.loop.groups().Find(id) : nullptr;
  if (replica != nullptr && (version > replica->membership().version ||
                             (version == replica->membership().version && told.settled() &&
                              !replica->serves() && !replica->settled()))) {
    env_.loop.dispatcher().Deliver(
        *replica, from, version,
        MembersNotice{.membership = Value(told.membership()), .settled = told.settled()});
  }
  const auto inquiry = inquiries_.find(id);
  // An answer that comes after its search has ended could undo a later Doubt.
  if (inquiry == inquiries_.end()) return;
  known_.Update([&](Locations& known) {
    MakeRoom(known, id);
    Location& location = known[id];
    if (version < location.membership.version) return;
    if (version > location.membership.version) {
      location = {*std::move(membership)};
      inquiry->second.master_answered = false;
    }
    const bool is_master = NodeId{told.master()} == from;
    if (!told.serves() || inquiry->second.master_answered) return;
    inquiry->second.master_answered = is_master;
    location.confirmed = true;
    location.from_master = is_master;
    // Only the master's own word counts, unless it runs release 1.0 and cannot be asked.
    location.master =
        is_master || !env_.Routes(NodeId{told.master()}) ? NodeId{told.master()} : NodeId{};
    location.smids = &env_.loop.env().committers.Share(GetIds<Smid>(told.smids()));
    location.needs = {.min_application_version = told.min_application_version()};
    location.asked_at = asked_at;
    location.refusal = FromWire(told.refusal());
  });
}

// Forgets groups that are not being searched for, until `id` fits.
void Locator::MakeRoom(Locations& known, GroupId id) const {
  // Created groups have random ids, so the next one is as good as any to forget.
  for (auto next = known.upper_bound(id); known.size() >= kMaxKnown && next != known.end();) {
    next = inquiries_.contains(next->first) ? std::next(next) : known.erase(next);
  }
  while (known.size() >= kMaxKnown && !inquiries_.contains(known.begin()->first)) {
    known.erase(known.begin());
  }
}

}  // namespace synod
