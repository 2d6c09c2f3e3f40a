// The fixture of the scripted tests of members, lost disks and created groups.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <vector>

#include "sim/checkpoint_scenario.h"

namespace synod::sim {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

// With three founders, these are the first joiners.
inline constexpr NodeId kD{4}, kE{5}, kF{6};

class MemberScenario : public CheckpointScenario {
 protected:
  Host& D() { return cluster()[kD]; }
  Host& E() { return cluster()[kE]; }

  // Runs until the call has ended.
  StatusCode Outcome(const Call& call) {
    cluster().Await(call);
    return call.status.code();
  }

  ::testing::AssertionResult Succeeds(const Call& call) {
    if (cluster().Await(call)) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << call.status.ToString();
  }

  const Call& Ask(Host& host, const MemberChange& change, int leases = 50) {
    return host.ChangeMembers({.timeout = leases * lease(), .change = change});
  }

  GroupId Make(Host& host, const GroupMembers& members) {
    const Call& call = host.CreateGroup({.members = members});
    EXPECT_TRUE(Succeeds(call));
    return call.group;
  }

  GroupMembers MembersOn(Host& host, GroupId group = kGroup) {
    return host.StatusOf(group).members;
  }

  bool Commits(Host& host, GroupId group = kGroup) {
    return cluster().Await(
        host.Propose({.group = group, .smid = Smid{2}, .timeout = 15 * lease()}));
  }

  void Lead(Host& host) {
    host.MoveMaster(kGroup, host.id(), 20 * lease());
    ASSERT_TRUE(Soon([&] { return host.IsMaster(kGroup); }));
  }

  // Nothing passes between `side` and the others.
  void SplitOff(const std::vector<NodeId>& side) {
    for (const NodeId one : side) {
      for (const NodeId other : cluster().nodes()) {
        if (std::ranges::count(side, other) == 0) network().Cut(one, other);
      }
    }
  }

  // Proposes one value after another until one fails.
  void KeepWriting(Host& host) {
    host.Propose({.smid = Smid{3}}, [this, &host](const Call& call) {
      if (!call.succeeded()) return refusals_.push_back(call.status.code());
      ++writes_;
      if (writing_) KeepWriting(host);
    });
  }

  // Heals everything, and demands all that a random run does at its end.
  void Settle() {
    writing_ = false;
    Recover();
    DemandRefusals(cluster());
    DemandTidiness(cluster());
    DemandSilence(cluster(), 3 * lease());
  }

  bool writing_ = true;
  int writes_ = 0;
  std::vector<StatusCode> refusals_;
};

}  // namespace synod::sim
