#include "group/format/membership_format.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "base/trim.h"
#include "group/format/batch.h"
#include "group/format/state_records.h"

namespace synod {
namespace {

// The numbers are stored.
enum class Role : std::uint8_t { kVoter = 1, kObserver = 2, kFormer = 3 };

// Where a version 0 would stand, which release 1.0 refuses.
constexpr char kPlacedPrefix = 0;

// Reads skipped commands to the end of the bytes. False if they are malformed.
bool TakeSkips(Decoder& in, std::vector<Position>& skipped) {
  while (!in.empty() && skipped.size() < kMaxSkips) {
    const InstanceId instance = in.Varint();
    const std::uint64_t index = in.Varint();
    if (index > std::numeric_limits<std::uint32_t>::max()) return false;
    skipped.push_back({instance, static_cast<std::uint32_t>(index)});
  }
  return !skipped.empty();
}

}  // namespace

std::string EncodeMembership(const Membership& membership) {
  std::string out;
  if (membership.placed()) {
    out += kPlacedPrefix;
    PutVarint(out, membership.arriving.value());
    PutVarint(out, membership.preferred.value());
    PutVarint(out, membership.roster ? membership.roster->size() : 0);
    if (membership.roster) out += *membership.roster;
  }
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
  // There is no node 0, so release 1.0 refuses what it would otherwise ignore.
  if (!membership.skipped.empty()) PutVarint(out, 0);
  for (const Position position : membership.skipped) {
    PutVarint(out, position.instance);
    PutVarint(out, position.index);
  }
  return out;
}

std::optional<Membership> DecodeMembership(std::string_view bytes) {
  Decoder in(bytes);
  Membership membership;
  if (bytes.starts_with(kPlacedPrefix)) {
    in.Take(1);
    membership.arriving = NodeId{in.Varint()};
    membership.preferred = NodeId{in.Varint()};
    const std::string_view roster = in.Take(in.Varint());
    if (roster.size() > kMaxRosterBytes) return std::nullopt;
    if (!roster.empty()) membership.roster = std::make_shared<const std::string>(roster);
    if (!membership.placed()) return std::nullopt;
  }
  membership.version = in.Varint();
  membership.cause = in.Fixed<std::uint64_t>();
  membership.since = in.Varint();
  membership.decided = TakeBallot(in);
  for (NodeId last; !in.empty();) {
    const NodeId node{in.Varint()};
    if (node == NodeId{}) {
      if (!TakeSkips(in, membership.skipped)) return std::nullopt;
      break;
    }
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
  // Each version takes an instance, so none can be as high as kFinalTrim.
  if (!in.finished() || membership.version == 0 || membership.version >= kFinalTrim) {
    return std::nullopt;
  }
  return membership;
}

std::optional<Membership> DecodeMembershipOf(GroupId group, std::string_view bytes) {
  std::optional<Membership> membership = DecodeMembership(bytes);
  if (membership && membership->destroyed() && group < kFirstCreatedGroup) return std::nullopt;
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
