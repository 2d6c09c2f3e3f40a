#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "sim/call.h"
#include "synod/pnode.h"

namespace synod::sim {

// What the simulated program's own bugs and releases have done, which excuses a group's stop on a
// node and foretells what a comparison finds.
class ReleaseAuditor {
 public:
  void OnOldRelease(NodeId node) { ran_old_release_.insert(node); }
  bool RanOldRelease(NodeId node) const { return ran_old_release_.contains(node); }
  bool any_old_release() const { return !ran_old_release_.empty(); }

  // For each proposal that succeeds. `members` is the newest version that any node has shown.
  void OnSuccess(const Call& call, std::uint64_t members);

  // Whether a member that has never reported may block `call`. It may not if the log had a request
  // id or a version, as the call has, before the members that its node knew.
  bool MayAwaitReports(const Call& call, bool may_be_routed) const;

  // A state machine has thrown at a poison command, or has executed it with a fix.
  void OnPoison(NodeId node, GroupId group, Position position);
  bool IsPoison(GroupId group, Position position) const {
    return poison_.contains({group, position});
  }
  bool HasPoison(GroupId group) const;

  // The node has lost its log, but has kept a state at `position`. Nothing then shows whether that
  // has executed an earlier poison command or has passed it over.
  void OnStateOutlivesLog(NodeId node, GroupId group, Position position);

  // The first state machine has given a digest of a state after `count` commands.
  void OnDigest(NodeId node, GroupId group, std::uint64_t count, std::uint64_t taint);

  bool MayStop(NodeId node, GroupId group) const {
    return RanOldRelease(node) || troubled_.contains({node, group});
  }
  bool any_trouble() const { return !troubled_.empty(); }

  // What the members' last digests should come to.
  Comparison Foretell(GroupId group, const GroupMembers& members) const;

 private:
  std::set<NodeId> ran_old_release_;

  // By group, the version of the members by which the log has had a request id, and a version.
  std::map<GroupId, std::uint64_t> has_id_by_;
  std::map<GroupId, std::uint64_t> has_version_by_;

  std::set<std::pair<GroupId, Position>> poison_;
  std::set<std::pair<NodeId, GroupId>> troubled_;

  // By group and count, the taints that each node has shown.
  std::map<std::pair<GroupId, std::uint64_t>, std::set<std::pair<NodeId, std::uint64_t>>> digests_;
  std::map<std::pair<NodeId, GroupId>, std::uint64_t> last_taints_;
};

}  // namespace synod::sim
