// Bad histories of members and groups, each of which the checker must reject.
#include "sim/checker_fixture.h"

namespace synod::sim {
namespace {

using enum StatusCode;

constexpr NodeId kC{3};
constexpr GroupId kFixed{0}, kCreated{99};

class MembersCheckerTest : public CheckerTest {
 protected:
  MembersCheckerTest() { checker_.NoteFixedGroup(kFixed, first_.voters); }

  static GroupStatus StatusWith(const GroupMembers& members, StatusCode code = kOk) {
    GroupStatus status;
    status.members = members;
    status.error = Status(code, "");
    return status;
  }
  void Show(NodeId node, const GroupMembers& members, StatusCode code = kOk) {
    checker_.OnStatus(node, kFixed, StatusWith(members, code), {});
  }
  Call& Ask(Call request = {.change = MemberChange::AddObserver(kC)}) {
    request.node = kA;
    return checker_.BeginChange(request, Call::Kind::kChange);
  }
  void Create(GroupId id) {
    checker_.EndCreate(checker_.BeginChange({.node = kA, .members = first_}, Call::Kind::kCreate),
                       id);
  }
  void CreateAndDestroy() {
    Create(kCreated);
    checker_.EndDestroy(checker_.BeginChange({.node = kA, .group = kCreated}, Call::Kind::kDestroy),
                        kCreated);
  }

  const GroupMembers first_{{kA, kB}, {}, 1};
  const GroupMembers second_{{kA, kB}, {kC}, 2};
};

TEST_F(MembersCheckerTest, TwoMembershipsWithOneVersion) {
  Ask();
  Show(kA, second_);
  ExpectRejected("has both", [&] { Show(kB, {{kB}, {}, 2}); });
}

TEST_F(MembersCheckerTest, AVersionThatGoesBackWithinAStart) {
  Ask();
  Show(kA, second_);
  checker_.OnExit(kA, /*crashed=*/true);
  Show(kA, first_);
  Show(kA, second_);
  ExpectRejected("gone back", [&] { Show(kA, first_); });
}

TEST_F(MembersCheckerTest, AChangeThatNobodyAskedFor) {
  Ask();
  ExpectRejected("nobody asked", [&] { Show(kA, {{kA, kB, kC}, {}, 2}); });
}

TEST_F(MembersCheckerTest, AReadmissionThoughNoDiskWasLost) {
  ExpectRejected("nobody asked", [&] { Show(kA, {{kA, kB}, {}, 2}); });
}

TEST_F(MembersCheckerTest, AChangeFromAnotherVersionThanItsCondition) {
  Ask({.change = MemberChange::AddObserver(kC), .if_version = 2});
  ExpectRejected("nobody asked", [&] { Show(kA, second_); });
}

TEST_F(MembersCheckerTest, AChangeThatHappensAndFailsForCertain) {
  Call& call = Ask();
  Show(kA, second_);
  ExpectRejected("nobody asked", [&] { checker_.EndChange(call, Status(kNoMajority, "")); });
}

TEST_F(MembersCheckerTest, VersionChangedWhileTheVersionLasts) {
  checker_.OnLeading(kA, kFixed, StatusWith(first_));
  Call& call = Ask({.change = MemberChange::AddObserver(kC), .if_version = 1});
  ExpectRejected("unexpectedly", [&] { checker_.EndChange(call, Status(kVersionChanged, "")); });
}

TEST_F(MembersCheckerTest, ASuccessShortOfTheGoal) {
  Call& call = Ask({.change = MemberChange::AddVoter(kC)});
  ExpectRejected("short of its goal", [&] { checker_.EndChange(call, second_); });
}

TEST_F(MembersCheckerTest, ASuccessByMembersThatAreOver) {
  checker_.EndChange(Ask(), second_);
  Call& call = Ask({.change = MemberChange::Remove(kC)});
  ExpectRejected("was over", [&] { checker_.EndChange(call, first_); });
}

TEST_F(MembersCheckerTest, AnObserverAsMaster) {
  Ask();
  ExpectRejected("no voter", [&] { checker_.OnLeading(kC, kFixed, StatusWith(second_)); });
}

TEST_F(MembersCheckerTest, AMasterThatOutlivesAChange) {
  Ask();
  Show(kB, second_);
  ExpectRejected("is over", [&] { checker_.OnLeading(kA, kFixed, StatusWith(first_)); });
}

TEST_F(MembersCheckerTest, NotMemberFromAMember) {
  checker_.EndRead(checker_.BeginRead({.node = kC, .consistency = Consistency::kLocal}),
                   Status(kNotMember, ""));
  ExpectRejected("unexpectedly", [&] { Fail(Propose({.with_context = true}), kNotMember); });
}

TEST_F(MembersCheckerTest, NotMemberForACallThatCouldBeRouted) {
  ExpectRejected("unexpectedly", [&] {
    checker_.EndRead(checker_.BeginRead({.node = kC}), Status(kNotMember, ""));
  });
}

TEST_F(MembersCheckerTest, NotMemberFromAWipedNodeThatIsBack) {
  checker_.OnWipe(kA);
  Show(kA, first_, kNotMember);
  Fail(Propose(), kNotMember);
  Show(kA, {{kA, kB}, {}, 2});
  ExpectRejected("unexpectedly", [&] { Fail(Propose(), kNotMember); });
}

TEST_F(MembersCheckerTest, AnOutsiderThatDoesNotSaySo) {
  ExpectRejected("does not say", [&] { Show(kC, first_); });
}

TEST_F(MembersCheckerTest, AStoppedGroupOnASoundNode) {
  checker_.SetForeignFiles(kA, true);
  Fail(Propose(), kGroupStopped);
  checker_.SetForeignFiles(kA, false);
  checker_.OnDamage(kA);
  ExpectRejected("unexpectedly", [&] { Fail(Propose(), kGroupStopped); });
}

TEST_F(MembersCheckerTest, AnIdThatIsCreatedTwice) {
  CreateAndDestroy();
  ExpectRejected("used before", [&] { Create(kCreated); });
}

TEST_F(MembersCheckerTest, AGroupThatIsDestroyedUnasked) {
  Create(kCreated);
  ExpectRejected("was not to", [&] { checker_.OnDestroyed(kB, kCreated); });
}

TEST_F(MembersCheckerTest, ADestroyedGroupThatIsListedAgain) {
  CreateAndDestroy();
  checker_.OnDestroyed(kA, kCreated);
  checker_.OnListed(kB, {kCreated});
  checker_.OnExit(kA, /*crashed=*/true);
  ExpectRejected("is back", [&] { checker_.OnListed(kA, {kCreated}); });
}

TEST_F(MembersCheckerTest, ADestroyedGroupThatServes) {
  CreateAndDestroy();
  Read({.node = kB, .group = kCreated, .consistency = Consistency::kLocal}, 0);
  ExpectRejected("after its destruction", [&] { Read({.node = kB, .group = kCreated}, 0); });
}

TEST_F(MembersCheckerTest, AChangeOfAllGroupsThatEndsEarly) {
  Call& call = checker_.BeginChange({.node = kA}, Call::Kind::kChangeAll);
  ExpectRejected("groups left", [&] { checker_.EndChangeAll(call, ChangeProgress{1, 2}); });
}

}  // namespace
}  // namespace synod::sim
