// What the membership lets a replica do, and whose messages it takes.
#pragma once

#include "instance/context.h"

namespace synod {

// Whether this replica is a voter that has everything through the last change of members. `chosen`
// is its mark.
bool MayVote(const ProtocolSettings& settings, const Membership& membership, InstanceId chosen);

// Whether this replica and `from` have the roles that `message` needs, in this version of the
// membership. If not, the message is dropped.
bool MayHandle(const ProtocolSettings& settings, const Membership& membership, InstanceId chosen,
               NodeId from, const Message& message);

}  // namespace synod
