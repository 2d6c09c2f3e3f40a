// The runbooks for a program's own releases and bugs, on processes of fragile_node.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>

#include "ctl/runbook.h"
#include "support/free_port.h"

namespace synod::test {
namespace {

class ReleaseRunbook : public testing::Test {
 protected:
  void TearDown() override {
    while (!nodes_.empty()) Stop(nodes_.begin()->first);
  }

  std::string data_dir(int id) const { return scratch_.path() / std::to_string(id); }

  void Start(int id, const std::string& flag = "--nofixed") {
    Arguments line = admins_.NodeFlags(id);
    line.insert(line.begin(), {SYNOD_FRAGILE_NODE, "--id=" + std::to_string(id), members_,
                               "--data_dir=" + data_dir(id), "--groups=2", "--lease_ms=500",
                               "--segment_size=4MiB", "--disk_reserve=1MiB", flag});
    nodes_[id] = std::make_unique<Process>(line);
  }

  void Stop(int id) {
    nodes_.at(id)->EndInput();
    EXPECT_EQ(nodes_.at(id)->Wait(), 0) << nodes_.at(id)->errors();
    nodes_.erase(id);
  }

  void Restart(int id, const std::string& flag = "--nofixed") {
    Stop(id);
    Start(id, flag);
  }

  std::string Call(int id, const std::string& words) {
    const std::string line = words + std::string(++calls_, ' ') + '\n';  // Each is unique.
    const std::string echo = line.substr(0, line.size() - 1) + " -> ";
    Process& node = *nodes_.at(id);
    node.Type(line);
    if (!node.Prints(echo)) return node.errors();
    const std::string out = node.output();
    const std::size_t start = out.find(echo) + echo.size();
    return out.substr(start, out.find('\n', start) - start);
  }

  Json Group(int id) const { return admins_.Ask(id, {"groups", "1", "--json"}).json(); }

  // Until every node has heard what node `id` runs.
  void AwaitVersion(int id, const std::string& version) {
    for (int other = 1; other <= 3; ++other) {
      ASSERT_TRUE(other == id || Eventually([&] {
                    const Outcome status = admins_.Ask(other, {"status", "--json"});
                    if (!status.Is(0)) return false;
                    const Json peer = status.json()["peers"][id - (id > other ? 2 : 1)];
                    return peer["up"] == true && peer["application_version"] == version;
                  }));
    }
  }

  std::size_t calls_ = 0;
  const TemporaryDirectory scratch_;
  const Admins admins_;
  const std::string members_ = MembersFlag(FreePorts(3));
  std::map<int, std::unique_ptr<Process>> nodes_;
};

TEST_F(ReleaseRunbook, RollingANewSmidOutAndBack) {
  Runbook out("Rolling out a new SMID", admins_);
  Runbook back("Rolling back a new SMID", admins_);
  for (const int id : {1, 2, 3}) Start(id);
  ASSERT_EQ(Call(1, "1 before"), "ok");
  ASSERT_EQ(Call(1, "0 before"), "ok");
  const auto roll = [&](Runbook& book, int id, const std::string& flag, const char* version) {
    book.SetNode(id);
    ASSERT_TRUE(book.Step(1).Is(0));
    Restart(id, flag);
    ASSERT_TRUE(book.Step(2).Is(0));
    AwaitVersion(id, version);
  };

  // While nothing has used it, the way back is open.
  ASSERT_NO_FATAL_FAILURE(roll(out, 3, "--second_version", "2"));
  EXPECT_THAT(Call(3, "1 new"), testing::AllOf(testing::StartsWith("NotUpgraded"),
                                               testing::HasSubstr("node 1 lacks SMID 8"),
                                               testing::HasSubstr("node 2 lacks SMID 8")));
  ASSERT_NO_FATAL_FAILURE(roll(back, 3, "--nosecond_version", "1"));
  EXPECT_TRUE(back.Step(3).Is(0, "is in trouble"));

  for (const int id : {3, 2, 1}) {
    ASSERT_NO_FATAL_FAILURE(roll(out, id, "--second_version", "2"));
    ASSERT_EQ(Call(id, "1 during"), "ok");
  }
  EXPECT_THAT(out.Step(3).out, testing::ContainsRegex("( 2 +7,8 *\n.*){3}"));
  ASSERT_EQ(Call(2, "1 new"), "ok");

  // Now it is too late for that group, which stops on that node alone.
  ASSERT_NO_FATAL_FAILURE(roll(back, 3, "--nosecond_version", "1"));
  EXPECT_TRUE(Eventually([&] { return back.Step(3).Is(0, "SMID 8, which is not registered"); }));
  EXPECT_EQ(Call(3, "0 beside"), "ok");
  Stop(2);
  EXPECT_EQ(Call(1, "1 voted"), "ok");
  Restart(3, "--second_version");
  EXPECT_EQ(Call(3, "1"), "before;during;during;during;voted;");
}

class PoisonRunbook : public ReleaseRunbook {
 protected:
  void SetUp() override {
    for (const int id : {1, 2, 3}) Start(id);
    ASSERT_EQ(Call(1, "1 before"), "ok");
    ASSERT_THAT(Call(1, "1 poison"), testing::HasSubstr("threw: cannot digest"));
    ASSERT_EQ(Call(2, "0 beside"), "ok");
  }
};

TEST_F(PoisonRunbook, ASkipGoesOnWithoutTheCommand) {
  Runbook book("A poison command", admins_);
  book.SetNode(1);
  book.Set("GROUP", "1");
  book.Set("DIR", data_dir(1));
  book.Set("BACKUP", scratch_.path() / "backup");
  ASSERT_TRUE(book.Step(1).Is(0, "cannot digest \\x1b[2Jthis"));
  const Json failing = Group(1)["failing_command"];
  const std::string position = failing["instance"].dump() + "." + failing["index"].dump();
  EXPECT_TRUE(book.Step(1).Is(0, "Failing command"));
  book.Set("INSTANCE", failing["instance"].dump());
  book.Set("POSITION", position);
  EXPECT_TRUE(book.Step(2).Is(0, "smid 7, from node 1, 6 bytes: \"poison\""));
  EXPECT_TRUE(admins_.Ask(1, {"status", "--wait=ready"}).Is(0));

  EXPECT_TRUE(admins_.Ask(1, {"skip", "1", "12"}).Is(2, "INSTANCE.INDEX"));
  EXPECT_TRUE(admins_.Ask(1, {"skip", "1", position}).Is(7));
  EXPECT_TRUE(admins_.Ask(1, {"skip", "1", "1.0", "--yes"}).Is(1, "not at 1.0"));
  ASSERT_TRUE(book.Step(4, "skip\n").Is(0, "has skipped command " + position));
  for (const int id : {1, 2, 3}) {
    book.SetNode(id);
    EXPECT_TRUE(Eventually([&] { return book.Step(5).Is(0, "is in trouble"); }));
    EXPECT_EQ(Call(id, "1"), "before;");
  }
  Restart(2);
  EXPECT_EQ(Call(2, "1 after"), "ok");
  EXPECT_TRUE(admins_.Ask(2, {"groups", "1"}).Is(0, "Skipped command"));
  EXPECT_TRUE(Ctl({"dump", data_dir(2), "--live"}).Is(0, position + " skipped_by_operator"));
}

TEST_F(PoisonRunbook, AFixedProgramExecutesItInstead) {
  for (const int id : {1, 2, 3}) {
    Restart(id, "--fixed");
    ASSERT_EQ(Call(id, "0 restarted"), "ok");
    ASSERT_EQ(Call(id, "1 after"), "ok");
  }
  for (const int id : {1, 2, 3}) EXPECT_EQ(Call(id, "1"), "before;after;after;after;");
}

TEST_F(ReleaseRunbook, ADivergedReplica) {
  Runbook book("A diverged replica", admins_);
  for (const int id : {1, 2}) Start(id);
  Start(3, "--stutters");
  ASSERT_EQ(Call(3, "1 tricky"), "ok");
  ASSERT_EQ(Call(3, "1"), "trickytricky;");
  AwaitVersion(3, "1");
  AwaitVersion(2, "1");

  book.SetNode(3);
  book.Set("OTHER", admins_.address(1));
  book.Set("GROUP", "1");
  const Outcome found = book.Step(1);
  EXPECT_EQ(found.exit, 6) << found.err;
  EXPECT_THAT(found.out, testing::ContainsRegex("\n1 +[0-9]+ +1,2 +3 "));
  EXPECT_TRUE(admins_.Ask(1, {"groups", "--trouble"}).Is(0, "the state of node 3 differs"));
  ASSERT_TRUE(Eventually([&] { return Group(3)["quarantined"] == true; }));
  EXPECT_THAT(Call(3, "1"), testing::HasSubstr("differs from that of a majority"));
  EXPECT_EQ(Call(3, "0 beside"), "ok");

  Restart(3);
  EXPECT_EQ(Call(3, "0 restarted"), "ok");
  EXPECT_TRUE(book.Step(2).Is(0, "synodctl rebuild 1"));
  ASSERT_TRUE(book.Step(3).Is(0));
  EXPECT_EQ(Call(3, "1"), "tricky;");
  EXPECT_TRUE(book.Step(4).Is(0, "1,2,3"));
}

}  // namespace
}  // namespace synod::test
