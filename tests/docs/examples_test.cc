// The short examples of several pages, on real nodes.

#include <gmock/gmock.h>

#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/use_future.hpp>
#include <sstream>

#include "admin_page.h"
#include "checkpoints_page.h"
#include "cluster/process.h"
#include "getting_started_page.h"
#include "membership_page.h"
#include "monitoring_page.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

using ::testing::ElementsAre;

std::vector<Member> LoopbackMembers(int count) {
  std::vector<Member> members;
  for (const int port : FreePorts(count)) {
    members.push_back({NodeId{members.size() + 1}, "127.0.0.1:" + std::to_string(port)});
  }
  return members;
}

TEST(GettingStartedPageTest, ThreeNodesAgreeAndTwoGoOn) {
  const TemporaryDirectory directory;
  const std::vector<Member> members = LoopbackMembers(3);
  const auto start = [&](int id) {
    return StartNode(NodeId{id}, members, directory.path() / std::to_string(id), RegisterNames)
        .value();
  };
  const auto first = start(1);
  const auto second = start(2);
  const auto third = start(3);
  EXPECT_EQ(LookUp(*third, "ada").value(), "free");
  EXPECT_EQ(Claim(*first, "ada"), "yours");
  EXPECT_EQ(LookUp(*third, "ada").value(), "taken");

  ASSERT_TRUE(first->Stop().ok());
  EXPECT_EQ(Claim(*second, "ada"), "taken");
  EXPECT_THAT(Claim(*first, "bob"), ::testing::HasSubstr("Stopped"));
}

TEST(GettingStartedPageTest, AStoredClaimIsMadeOnceOutlivesARestartAndLapses) {
  const TemporaryDirectory directory;
  const std::vector<Member> members = LoopbackMembers(1);
  const auto start = [&] {
    return StartNode(NodeId{1}, members, directory.path() / "data", RegisterStoredNames).value();
  };
  const auto claim = [](PNode& node) {
    asio::io_context io;
    auto answer = co_spawn(io, ClaimOnce({node, io.get_executor()}, "ada", "1"), asio::use_future);
    io.run();
    return answer.get();
  };
  EXPECT_EQ(claim(*start()), "yours");
  const auto node = start();
  EXPECT_EQ(claim(*node), "yours");
  EXPECT_TRUE(Eventually([&] { return LookUp(*node, "ada").value() == "free"; }));
  EXPECT_EQ(node->ReadLog(node->GroupOf("ada"), {}).value().commands.size(), 2U);
}

TEST(OperatingPagesTest, ANodeIsServedFollowedAndAdjusted) {
  const TemporaryDirectory directory;
  Options options;
  options.node_id = NodeId{1};
  options.members = LoopbackMembers(1);
  options.data_dir = directory.path() / "data";
  options.segment_bytes = 1 << 20;
  options.disk_reserve_bytes = 1 << 20;
  options.RegisterStateMachine(kNames, [](GroupId) { return std::make_unique<Names>(); });

  std::vector<std::string> followed;
  const Status served = RunWithAdmin(options, {.address = "127.0.0.1:0"}, [&](PNode& node) {
    ASSERT_EQ(Claim(node, "ada"), "yours");
    const Status ended = Follow(node, GroupId{0}, [&](const LoggedCommand& command) {
      followed.push_back(command.value);
      return followed.size() == 1 && Claim(node, "bob") == "yours";
    });
    EXPECT_TRUE(ended.ok()) << ended.ToString();

    std::ostringstream groups;
    PrintGroups(node, groups);
    EXPECT_EQ(groups.str(), "0: Ok\n");

    EXPECT_TRUE(LogEverything(node).ok());
    EXPECT_EQ(node.GetSettings().log_level, LogLevel::kDebug);
  });
  EXPECT_TRUE(served.ok()) << served.ToString();
  EXPECT_THAT(followed, ElementsAre("ada", "bob"));
}

TEST(MembershipPageTest, AGroupIsCreatedAndANodeReplaced) {
  const TemporaryDirectory directory;
  const std::vector<Member> all = LoopbackMembers(3);
  const auto options = [&](int id) {
    Options options;
    options.node_id = NodeId{id};
    options.members = {all[0], all[1]};
    options.data_dir = directory.path() / std::to_string(id);
    options.group_count = 2;
    options.segment_bytes = 1 << 20;
    options.disk_reserve_bytes = 1 << 20;
    return options;
  };
  const auto first = PNode::Start(options(1)).value();
  const auto second = PNode::Start(options(2)).value();
  const Result<GroupId> created = CreateBeside(*first, NodeId{2});
  ASSERT_TRUE(created.ok()) << created.status().ToString();

  const auto third = Join(options(3), all[2], all[0]).value();
  const Status replaced = ReplaceNode(*first, NodeId{2}, NodeId{3});
  ASSERT_TRUE(replaced.ok()) << replaced.ToString();
  EXPECT_TRUE(Eventually([&] { return second->ListGroups().empty(); }));
  for (const GroupId group : {GroupId{0}, GroupId{1}, created.value()}) {
    EXPECT_THAT(first->GetGroupStatus(group).value().members.voters,
                ElementsAre(NodeId{1}, NodeId{3}));
  }
}

}  // namespace
}  // namespace synod::test
