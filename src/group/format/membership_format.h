// A membership as bytes, in a change, in the log and on the wire. docs/log-format.md gives them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "instance/membership.h"
#include "synod/members.h"

namespace synod {

inline constexpr std::size_t kMaxMembers = 64;
inline constexpr std::size_t kMaxSkips = 1024;                         // In the life of a group.
inline constexpr std::size_t kMaxRosterBytes = std::size_t{44} << 10;  // So that a record holds it.

std::string EncodeMembership(const Membership& membership);

// Null if the bytes are malformed.
std::optional<Membership> DecodeMembership(std::string_view bytes);

// For bytes that are to become the membership of `group`. Also null if they would destroy a fixed
// group.
std::optional<Membership> DecodeMembershipOf(GroupId group, std::string_view bytes);

// The membership as users see it.
GroupMembers MembersOf(const Membership& membership);

}  // namespace synod
