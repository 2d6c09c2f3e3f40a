#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "instance/membership.h"
#include "synod/status.h"

namespace synod {

// Releases of Synod, as major * 1000 + minor. Release 1.0 reports none, which reads as zero.
inline constexpr std::uint32_t kRelease11 = 1001;
inline constexpr std::uint32_t kRelease = kRelease11;  // This one.

inline std::string ReleaseName(std::uint32_t release) {
  return release == 0 ? "1.0"
                      : std::to_string(release / 1000) + "." + std::to_string(release % 1000);
}

// What a node runs, as its heartbeats say.
struct Software {
  std::uint32_t release = 0;
  std::uint64_t application_version = 0;
  std::vector<Smid> smids{};  // Sorted.

  // The fewest members that any of its created groups has, or zero. While fewer nodes than that are
  // down, some node that is up knows each of those groups.
  std::uint32_t fewest_members = 0;

  // Release 1.0 does not list its SMIDs, so it is not known to lack any.
  bool Lacks(Smid smid) const { return release != 0 && !std::ranges::binary_search(smids, smid); }

  friend bool operator==(const Software&, const Software&) = default;
};

// What a group's log asks of a replica's software, as far as some replica has executed it. It only
// ever rises. The fields are as in the ApplyState.
struct LogNeeds {
  bool past_1_0 = false;
  std::uint64_t min_application_version = 0;

  void Raise(const LogNeeds& other) {
    past_1_0 |= other.past_1_0;
    min_application_version = std::max(min_application_version, other.min_application_version);
  }
  friend bool operator==(const LogNeeds&, const LogNeeds&) = default;
};

// The last report of each node. It outlasts that node's silence, and this node's restart, until
// Forget. Loop only.
class SoftwareTable {
 public:
  using Reports = std::map<NodeId, Software>;

  // `stored` is what peers() held before this start.
  SoftwareTable(NodeId self, Software own, Reports stored);

  const Software& own() const { return own_; }  // Any thread.
  const Reports& peers() const { return peers_; }
  const Software* Find(NodeId node) const;  // Null if it has never reported.

  // Whether it is known to run `release` or a later one, and so reads what that has added.
  bool RunsAtLeast(NodeId node, std::uint32_t release) const;

  // Both return whether peers() has changed.
  bool Set(NodeId node, const Software& software);
  bool Forget(NodeId node);

  // Whether a group may use what release 1.0 cannot read: its log or its members are past 1.0
  // already, or all members have reported 1.1. Fails like CheckProposal.
  Status CheckMayPass10(const Membership& membership, const LogNeeds& log) const;

  // Whether a proposal may be sent to a group. Fails with NotUpgraded, or with NotReady if that
  // rests only on nodes that have not reported since this one started.
  Status CheckProposal(const Membership& membership, const LogNeeds& log, Smid smid,
                       std::uint64_t min_application_version) const;

 private:
  void Recount();

  const NodeId self_;
  const Software own_;
  Reports peers_;
  std::set<NodeId> heard_;        // Since this node started.
  bool some_lack_smids_ = false;  // Of this node's.
};

}  // namespace synod
