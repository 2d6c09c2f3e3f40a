#pragma once

#include <optional>

#include "group/apply/applier.h"
#include "group/env/group_clock.h"
#include "group/group_env.h"
#include "group/members/change_server.h"
#include "group/members/member_calls.h"
#include "group/members/membership_gossip.h"
#include "group/status_publisher.h"
#include "instance/instance.h"

namespace synod {

// A replica's part in its group's membership. It owns the parts that spread the membership, ask for
// changes and carry them out, and it tells the node and its callers when the members have changed.
// Loop only, except for adding to and closing calls().
class MembershipManager {
 public:
  // The rest of the group. All of these outlive it.
  struct Parts {
    Instance& instance;
    const Messenger& messenger;
    GroupClock& clock;
    const Applier& applier;
    StatusPublisher& status;
  };

  MembershipManager(GroupId group, const GroupEnv& env, const Parts& parts);

  MembershipGossip& gossip() { return gossip_; }
  const MembershipGossip& gossip() const { return gossip_; }
  ChangeServer& server() { return server_; }
  MemberCalls& calls() { return calls_; }

  // Whether the Instance has a membership that Publish has yet to make known.
  bool has_news() const {
    return instance_.membership().version != status_.details().members.version;
  }

  // Whether no change is being settled, and this node is a member or does not know the members yet.
  bool settled() const { return !status_.refusing() && !needs_former_; }

  // Whether no call waits, and every other member and former member has the present membership.
  bool done() const { return calls_.empty() && gossip_.InformedAll(); }

  // Whether this node is no member, and the members can do without all that it holds.
  bool spared() const {
    const Membership& membership = instance_.membership();
    return membership.version != 0 && !membership.destroyed() &&
           !membership.seats.contains(self_) && gossip_.settled() && calls_.empty();
  }

  // The node has another directory id, so its seat may be lost though the members are the same.
  void OnNewDirectory() { new_directory_ = true; }

  // For the sole voter of a forced new cluster, which cannot elect itself until it has executed its
  // whole log. Takes a caller's skip of `failing_command` as decided.
  void ImposeSkip(std::optional<Position> failing_command);

  // Takes callers' changes to the master, and at the master takes each one step further.
  void Serve(Time now, bool tick);

  // Makes the present members known. `serves` is false while this replica does not execute.
  void Publish(bool serves);

  // Answers callers and spreads the membership. Only after StatusPublisher::PublishFollowers, since
  // nobody may hear of a change before its master has stopped its lease. Callers hear of a group's
  // end only once it is `erased_durably`, so no power cut can bring it back. True if it needs
  // ticks.
  bool Answer(bool erased_durably, Time now, bool tick);

 private:
  Status FindRefusal() const;

  const GroupId group_;
  const NodeId self_;
  Heartbeats& heartbeats_;
  Instance& instance_;
  const Messenger& messenger_;
  GroupClock& clock_;
  StatusPublisher& status_;

  MembershipGossip gossip_;
  ChangeServer server_;
  MemberCalls calls_;
  bool needs_former_ = false;   // The log up to the last change may be only on former members.
  bool new_directory_ = false;  // Since the last Publish.
};

}  // namespace synod
