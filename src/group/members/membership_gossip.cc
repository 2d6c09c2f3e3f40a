#include "group/members/membership_gossip.h"

#include <algorithm>
#include <variant>

#include "group/format/batch.h"
#include "group/format/membership_format.h"
#include "group/format/state_records.h"

namespace synod {

bool MembershipGossip::Screen(NodeId from, std::uint64_t version, const GroupMessage& message) {
  const auto* notice = std::get_if<MembersNotice>(&message);
  if (notice != nullptr) {
    const auto membership = DecodeMembershipOf(group_, notice->membership.view());
    if (membership) instance_.OnNotice(from, *membership, notice->chosen);
  }
  TrackVersion();
  const bool current = version == version_;
  // A node that routes its proposals has no replica to speak for, and knows no version.
  const auto* forward = std::get_if<Forward>(&message);
  if (current && (offering_ || notice != nullptr) &&
      (forward == nullptr || !IsRouted(forward->run.view()))) {
    informed_[from] = peers_.StartOf(from);
  }
  if (current && notice != nullptr) {
    heard_settled_ |= notice->settled || notice->chosen.instance > instance_.membership().since;
  }
  const bool answer = version < version_ || (notice != nullptr && notice->wants_answer);
  if (answer && from != settings_.self && std::ranges::count(to_answer_, from) == 0) {
    to_answer_.push_back(from);
  }
  return current && notice == nullptr;
}

bool MembershipGossip::settled() const {
  const Membership& membership = instance_.membership();
  return (heard_settled_ && membership.version == version_) ||
         instance_.chosen().instance > membership.since;
}

bool MembershipGossip::InformedAll() const {
  return std::ranges::all_of(instance_.membership().Concerned(), [&](NodeId node) {
    const auto found = informed_.find(node);
    return node == settings_.self || (found != informed_.end() && found->second != StartId{});
  });
}

bool MembershipGossip::Advance(Time now, bool tick, bool curious) {
  TrackVersion();
  // A replica that is stranded may have been removed long ago, and finds that out from the answer.
  const bool stranded = (tick || offering_) && instance_.stranded();
  if (stranded) {
    informed_.EraseIf([&](const auto& entry) { return !peers_.IsUp(entry.first); });
  }
  const bool is_news = stranded || IsNews();
  curious = curious && !settled();
  offering_ = is_news && (tick || offering_ || curious);
  if (offering_ && now >= offer_at_) {
    offering_ = false;
    for (const NodeId node : instance_.membership().Concerned()) {
      if (node == settings_.self || !peers_.IsUp(node)) continue;
      if (!curious && informed_[node] == peers_.StartOf(node)) continue;
      offering_ = true;
      std::erase(to_answer_, node);
      Tell(node, /*wants_answer=*/true);
    }
    if (offering_) offer_at_ = now + settings_.retry / (curious ? 5 : 1);
  }
  for (const NodeId node : to_answer_) Tell(node, /*wants_answer=*/false);
  to_answer_.clear();
  return offering_ || (is_news && curious);
}

// Version 1 of a fixed group is the roster, which every founder has.
bool MembershipGossip::IsNews() const {
  return version_ > 1 || (version_ == 1 && group_ >= kFirstCreatedGroup);
}

void MembershipGossip::TrackVersion() {
  if (version_ == instance_.membership().version) return;
  version_ = instance_.membership().version;
  informed_.clear();
  heard_settled_ = false;
  offer_at_ = {};
  offering_ = IsNews();
}

void MembershipGossip::Tell(NodeId to, bool wants_answer) {
  const Mark mark = gives_mark_ ? instance_.chosen() : Mark{};
  messenger_.Send(to, MembersNotice{Value(EncodeMembership(instance_.membership())), mark,
                                    wants_answer, settled()});
}

}  // namespace synod
