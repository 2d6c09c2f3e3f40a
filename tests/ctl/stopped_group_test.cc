// The runbook for a group that its state machine has stopped, on processes of fragile_node.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>

#include "ctl/runbook.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

class StoppedGroupRunbook : public testing::Test {
 protected:
  void TearDown() override {
    while (!nodes_.empty()) Stop(nodes_.begin()->first);
  }

  std::string data_dir(int id) const { return scratch_.path() / std::to_string(id); }

  void Start(int id, bool fixed) {
    Arguments line = admins_.NodeFlags(id);
    line.insert(line.begin(), {SYNOD_FRAGILE_NODE, "--id=" + std::to_string(id), members_,
                               "--data_dir=" + data_dir(id), "--groups=2", "--lease_ms=500",
                               "--segment_size=4MiB", "--disk_reserve=1MiB",
                               fixed ? "--fixed" : "--fixed=false"});
    nodes_[id] = std::make_unique<Process>(line);
  }

  void Stop(int id) {
    nodes_.at(id)->EndInput();
    EXPECT_EQ(nodes_.at(id)->Wait(), 0) << nodes_.at(id)->errors();
    nodes_.erase(id);
  }

  // The answer to a line that this process has not been given before.
  std::string Call(int id, const std::string& line) {
    Process& node = *nodes_.at(id);
    node.Type(line + '\n');
    if (!node.Prints(line + " -> ")) return node.errors();
    const std::string out = node.output();
    const std::size_t start = out.find(line + " -> ") + line.size() + 4;
    return out.substr(start, out.find('\n', start) - start);
  }

  const TemporaryDirectory scratch_;
  const Admins admins_;
  const std::string members_ = MembersFlag(FreePorts(3));
  std::map<int, std::unique_ptr<Process>> nodes_;
};

TEST_F(StoppedGroupRunbook, TheFixedProgramGoesOnWithEveryWrite) {
  Runbook book("A group stopped by its state machine", admins_);
  for (const int id : {1, 2, 3}) Start(id, /*fixed=*/false);
  ASSERT_EQ(Call(1, "1 before"), "ok");
  ASSERT_THAT(Call(1, "1 poison"), testing::HasSubstr("GroupStopped"));
  ASSERT_EQ(Call(2, "0 beside"), "ok");

  book.SetNode(1);
  book.Set("GROUP", "1");
  book.Set("DIR", data_dir(1));
  ASSERT_TRUE(book.Step(1).Is(0, "cannot digest \\x1b[2Jthis"));
  book.Set("EXECUTED",
           admins_.Ask(1, {"groups", "1", "--json"}).json()["executed_instance"].dump());
  const Outcome dump = book.Step(2);
  ASSERT_THAT(dump.out, testing::HasSubstr("smid 7, from node 1, 6 bytes: \"poison\"")) << dump.err;
  EXPECT_TRUE(admins_.Ask(1, {"backup", scratch_.path() / "backup"}).Is(1, "failed in group 1"));

  for (const int id : {1, 2, 3}) {
    Stop(id);
    Start(id, /*fixed=*/true);
    ASSERT_EQ(Call(id, "0 restarted"), "ok");
    book.Set("OTHER", admins_.address(id % 3 + 1));
    ASSERT_TRUE(Eventually([&] {
      const Outcome trouble = book.Step(4);
      return trouble.exit == 0 && !trouble.Is(0, "replica_down");
    }));
  }
  ASSERT_EQ(Call(3, "1 after"), "ok");
  for (const int id : {1, 2, 3}) {
    book.SetNode(id);
    EXPECT_TRUE(book.Step(5).Is(0));
    EXPECT_EQ(Call(id, "1"), "before;after;");
    EXPECT_EQ(Call(id, "0"), "beside;restarted;restarted;restarted;");
  }
}

}  // namespace
}  // namespace synod::test
