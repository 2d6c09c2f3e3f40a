#pragma once

#include <cstdint>

#include "instance/membership.h"
#include "instance/messages.h"
#include "instance/types.h"

namespace synod {

// What a group asks of the heartbeats that its node exchanges with the others. Loop only.
class Heartbeats {
 public:
  virtual ~Heartbeats() = default;

  // The number of a heartbeat that has not been sent yet.
  virtual std::uint64_t NextHeartbeat() const = 0;

  // Hurries that heartbeat, and runs the group again when an answer comes.
  virtual void AwaitHeartbeat(GroupId group, std::uint64_t heartbeat) = 0;

  // Raises the epoch of the lease grants given to `master`, so that no later one counts for the
  // ballots that this node followed before.
  virtual void Withdraw(NodeId master) = 0;

  // Tells every peer that this node has given up `ballot` in `group`.
  virtual void AnnounceRelease(GroupId group, const Ballot& ballot, const Successor& successor) = 0;

  // A caller waits to add `node`, which does not answer. Its next heartbeat counts it as a spare
  // member, so that it can give up an old copy or a damaged log.
  virtual void Invite(NodeId node) = 0;

  // Whom the group needs heartbeats with: its members, which include this node, and perhaps its
  // former ones. `membership` is null once this node is no member.
  virtual void SetQuorum(GroupId group, const Membership* membership, bool with_former) = 0;
};

}  // namespace synod
