#include "group/membership_format.h"

#include <cstdint>

#include "group/batch.h"

namespace synod {
namespace {

// The numbers are stored.
enum class Role : std::uint8_t { kVoter = 1, kObserver = 2, kFormer = 3 };

}  // namespace

std::string EncodeMembership(const Membership& membership) {
  std::string out;
  PutVarint(out, membership.version);
  PutFixed(out, membership.cause);
  PutVarint(out, membership.since);
  PutBallot(out, membership.decided);
  for (const NodeId node : membership.Concerned()) {
    PutVarint(out, node.value());
    const auto seat = membership.seats.find(node);
    if (seat == membership.seats.end()) {
      PutFixed(out, Role::kFormer);
    } else {
      PutFixed(out, membership.IsVoter(node) ? Role::kVoter : Role::kObserver);
      PutFixed(out, seat->second.value());
    }
  }
  return out;
}

std::optional<Membership> DecodeMembership(std::string_view bytes) {
  Decoder in(bytes);
  Membership membership{.version = in.Varint(),
                        .cause = in.Fixed<std::uint64_t>(),
                        .since = in.Varint(),
                        .decided = TakeBallot(in)};
  for (NodeId last; !in.empty();) {
    const NodeId node{in.Varint()};
    const auto role = in.Fixed<Role>();
    if (node <= last || role < Role::kVoter || role > Role::kFormer) return std::nullopt;
    last = node;
    if (role == Role::kFormer) {
      membership.former.push_back(node);
    } else {
      membership.seats[node] = DirectoryId{in.Fixed<std::uint64_t>()};
    }
    if (role == Role::kVoter) membership.voters.push_back(node);
    if (membership.seats.size() > kMaxMembers || membership.former.size() > kMaxMembers) {
      return std::nullopt;
    }
  }
  if (!in.finished() || membership.version == 0) return std::nullopt;
  return membership;
}

GroupMembers MembersOf(const Membership& membership) {
  GroupMembers members{.voters = membership.voters, .version = membership.version};
  for (const auto& [node, directory] : membership.seats) {
    if (!membership.IsVoter(node)) members.observers.push_back(node);
  }
  return members;
}

}  // namespace synod
