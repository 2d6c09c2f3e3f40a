#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/published.h"
#include "node/routing/call_client.h"
#include "node/routing/routing_env.h"

namespace synod {

// Finds out where groups are, and remembers it. No node has a map of all groups. A search asks the
// members that this node last knew of, who name their successors, and failing that every node. The
// searches of one round share their requests. Loop only, unless a method says otherwise.
class Locator {
 public:
  struct Location {
    Membership membership{};

    // A serving member of `membership` has reported the fields below, and Doubt has not been called
    // since.
    bool confirmed = false;
    NodeId master{};
    bool from_master = false;  // The member that reported is the master.
    const std::vector<Smid>* smids = nullptr;
    LogNeeds needs{};
    Time asked_at{};   // The report is no older than this.
    Status refusal{};  // Why that member would take no routed proposal.
  };

  // OK once a member has answered, which may know no master. Otherwise UnknownGroup or NotMember if
  // searching again is of no use, and NotReady if it may be.
  using Done = Function<void(const Status&)>;

  Locator(const RoutingEnv& env, CallClient& client) : env_(env), client_(client) {}

  // Null if nothing is known. Valid until the next call.
  const Location* Find(GroupId group) const;
  void Doubt(GroupId group);  // Unconfirms the location, so that the next use searches again.

  // Any thread. The version is zero if no members are known.
  GroupMembers LastKnown(GroupId group) const;

  // `done` may be null. It runs within a few retries, and never within this call. A `thorough`
  // search asks every node unless a master answers, in case the known members are out of date.
  void Search(GroupId group, bool thorough, Done done);

  // In each round: takes the searches a step further.
  void Advance();
  bool has_work() const { return !due_.empty(); }

 private:
  struct Inquiry {
    std::uint64_t number = 0;
    std::vector<Done> waiters{};
    std::set<NodeId> asked{};
    std::set<NodeId> answered{};
    bool thorough = false;
    bool master_answered = false;
    std::size_t awaited = 0;
  };
  using Locations = std::map<GroupId, Location>;
  using Asks = std::map<NodeId, std::vector<std::pair<GroupId, std::uint64_t>>>;

  std::optional<Status> Step(GroupId group, Inquiry& inquiry, Asks& asks);
  Status Verdict(GroupId group, const Inquiry& inquiry) const;
  void Ask(NodeId node, std::vector<std::pair<GroupId, std::uint64_t>> inquiries);
  void Learn(NodeId from, const routing::Location& told, Time asked_at);
  void MakeRoom(Locations& known, GroupId id) const;

  const RoutingEnv& env_;
  CallClient& client_;
  Published<Locations> known_;
  std::map<GroupId, Inquiry> inquiries_;
  std::set<GroupId> due_;
  std::uint64_t last_inquiry_ = 0;
};

}  // namespace synod
