// The examples of docs/membership.md, on real nodes.

#include <gmock/gmock.h>

#include "cluster/process.h"
#include "membership_page.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

using testing::ElementsAre;

TEST(MembershipPageTest, AGroupIsCreatedAndANodeReplaced) {
  const TemporaryDirectory directory;
  std::vector<Member> all;
  for (const int port : FreePorts(3)) {
    all.push_back({NodeId{all.size() + 1}, "127.0.0.1:" + std::to_string(port)});
  }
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
