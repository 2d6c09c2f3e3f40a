// Deadlines, tags and formats in synod-kv's store, with the clocks in the test's hands.

#include <gmock/gmock.h>

#include "cluster/store_harness.h"
#include "kv/commands.h"
#include "kv/due_rows.h"
#include "kv/placement.h"
#include "kv/record.h"

namespace synod::test {
namespace {

using kv::Kind;
using kv::Probe;
using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::string_literals;

TEST_F(StoreCommandTest, DeadlinesCountFromTheCommandsTime) {
  Run({"SET", "k", "1", "PX", "1500"});
  EXPECT_EQ(Ask(Probe::kPttl, "k"), ":1500");
  EXPECT_EQ(Ask(Probe::kTtl, "k", 1000), ":2");
  EXPECT_EQ(Ask(Probe::kTtl, "k", 1001), ":1");
  EXPECT_EQ(Ask(Probe::kPttl, "k", 1), ":1500") << "a slow clock adds nothing";
  time_ = 2500;
  EXPECT_EQ(Run({"INCR", "k"}), ":2");
  EXPECT_EQ(Ask(Probe::kPttl, "k"), ":0");
  time_ = 2501;
  EXPECT_EQ(Run({"INCR", "k"}), ":1");
  EXPECT_EQ(Ask(Probe::kPttl, "k"), ":-1");
}

TEST_F(StoreCommandTest, EveryWriteTakesAnExpiredKeyForAMissingOne) {
  const std::vector<std::pair<kv::Request, std::string>> cases{
      {{"SET", "k", "v", "XX"}, "$-1"}, {{"SET", "k", "v", "GET", "KEEPTTL"}, "$-1"},
      {{"SETNX", "k", "v"}, ":1"},      {{"APPEND", "k", "v"}, ":1"},
      {{"DECR", "k"}, ":-1"},           {{"DEL", "k"}, ":0"},
      {{"GETDEL", "k"}, "$-1"},         {{"EXPIRE", "k", "9"}, ":0"},
      {{"PERSIST", "k"}, ":0"},         {{"MSET", "k", "v", "k", "w"}, "+OK"}};
  for (const auto& [request, reply] : cases) {
    Run({"SET", "k", "77", "PX", "5"});
    time_ += 6;
    EXPECT_EQ(Run(request), reply) << request[0];
    const std::string after = Get("k");
    EXPECT_THAT(after, testing::Not(HasSubstr("7"))) << request[0];
    Sweep();
    EXPECT_EQ(Get("k"), after) << request[0];
    EXPECT_EQ(Ask(Probe::kTtl, "k"), after == "(nil)" ? ":-2" : ":-1") << request[0];
  }
}

TEST_F(StoreCommandTest, OnlyTheGroupsClockExpiresAKeyAndThenForGood) {
  Run({"SET", "k", "v", "PX", "100"});
  EXPECT_EQ(Ask(Probe::kExists, "k", 9999), "needs sweep");
  Sweep();
  EXPECT_EQ(Ask(Probe::kExists, "k"), ":1") << "the asker's clock was fast";

  time_ = 1101;
  Run({"SET", "other", "v"});
  const auto expect_gone = [&] {
    for (const kv::Millis now : {1, 1100, 9999}) EXPECT_EQ(Ask(Probe::kExists, "k", now), ":0");
    EXPECT_TRUE(WakesBy(1200));
  };
  expect_gone();
  ASSERT_TRUE(Reopen().ok());
  expect_gone();
  MoveThroughSnapshot();
  expect_gone();
  time_ = 1000;
  EXPECT_EQ(Run({"PERSIST", "k"}), ":0");
}

TEST_F(StoreCommandTest, SweepsAreBoundedAndLeaveNoRowBehind) {
  constexpr std::size_t kMost = kv::kSweepKeys;
  for (std::size_t i = 0; i < kMost + 5; ++i) Run({"PSETEX", std::to_string(i), "10", "v"});
  Run({"PSETEX", "later", "500", "v"});
  MoveThroughSnapshot();
  EXPECT_FALSE(WakesBy(1099));
  time_ = 1100;
  EXPECT_TRUE(WakesBy(time_));
  Sweep();
  EXPECT_TRUE(WakesBy(time_));
  EXPECT_EQ(Rows().size(), 3 * 6 + 1);
  Sweep();
  EXPECT_EQ(Get("later"), "v");
  EXPECT_FALSE(WakesBy(1599));
  EXPECT_TRUE(WakesBy(1600));
  time_ = 1600;
  Sweep();
  EXPECT_THAT(Rows(), ElementsAre(testing::Key("mclock")));
  EXPECT_FALSE(WakesBy(INT64_MAX));
}

TEST_F(StoreCommandTest, ASweepOfLongKeysStopsEarly) {
  for (const char c : {'a', 'b', 'c'}) {
    Run({"PSETEX", std::string(kv::kSweepBytes / 2, c), "1", "v"});
  }
  time_ += 2;
  Sweep();
  EXPECT_EQ(Rows().size(), 3 + 1);
}

TEST_F(StoreCommandTest, ADeadlineThatWasWithdrawnNeedsNoSweep) {
  for (const kv::Request& request : std::vector<kv::Request>{
           {"DEL", "k"}, {"PERSIST", "k"}, {"SET", "k", "w"}, {"EXPIRE", "k", "0"}}) {
    Run({"SET", "k", "v", "PX", "100"});
    Run(request);
    EXPECT_FALSE(WakesBy(9999)) << request[0];
  }
  Run({"SET", "k", "v", "PXAT", "9223372036854775807"});
  EXPECT_FALSE(WakesBy(INT64_MAX)) << "no clock can show that time";
}

TEST_F(StoreCommandTest, ASweepThatMeetsAFullDiskCanBeRepeated) {
  ASSERT_TRUE(Execute(std::get<kv::Write>(kv::Interpret({"PSETEX", "k", "1", "v"})).record).ok());
  time_ += 2;
  disk_->room = 0;
  EXPECT_EQ(store().EndBatch().code(), StatusCode::kNoSpace);
  EXPECT_EQ(Execute(kv::Encode({Kind::kSweep, {}})).status().code(), StatusCode::kNoSpace);
  disk_->room = INT64_MAX;
  ASSERT_TRUE(Eventually([&] { return store().EndBatch().ok(); }));
  EXPECT_EQ(Get("k"), "v");
  Sweep();
  EXPECT_EQ(Rows().size(), 1);
}

TEST(TagTest, IsBetweenTheFirstBracesUnlessEmpty) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{a}b", "a"},      {"x{a}{b}", "a"}, {"{{a}}", "{a"}, {"}{a}", "a"},
      {"{}{a}", "{}{a}"}, {"a{b", "a{b"},   {"a}b", "a}b"},  {"", ""}};
  for (const auto& [key, part] : cases) EXPECT_EQ(kv::HashedPart(key), part);
}

// A 1.0 node proposes seals until its replica has this row, which it may get from a snapshot.
TEST_F(StoreCommandTest, ASealOfRelease10LeavesItsRowAndChangesNoKey) {
  Set("{t}a", "v");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(RunRecord("\1\x11"), "+OK");
  EXPECT_EQ(Format(), "2");
  MoveThroughSnapshot();
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(Rows(), (ldb::Rows{{"d{t}a", "v"}, {"msealed", ""}}));
  EXPECT_EQ(Run({"INCR", "{t}new"}), ":1");
}

TEST_F(StoreCommandTest, RowsThatOnlyRelease10ReadsSurviveASnapshot) {
  const std::string group = 'g' + kv::EncodeNumber(0);
  ASSERT_TRUE(database_->Write({{group + "h{t}a", {""}}, {group + "msealed", {""}}}).ok());
  MoveThroughSnapshot();
  EXPECT_EQ(Rows(), (ldb::Rows{{"h{t}a", ""}, {"msealed", ""}}));
}

// These bytes are what release 1.0 writes and reads until a group has a deadline or a seal.
TEST_F(StoreCommandTest, Format1IsReadAndKeptUntilMoreIsNeeded) {
  const std::string zeros(7, '\0');
  const std::string group = 'g' + zeros + '\0';
  ASSERT_TRUE(
      database_->Write({{group + "d{t}a", {"1"}}, {group + 'p', {zeros + "\5" + zeros + "\1"}}})
          .ok());
  ASSERT_TRUE(Reopen().ok());
  EXPECT_EQ(StoredInstance(), 5);
  const std::vector<std::tuple<kv::Request, std::string, std::string>> commands{
      {{"SET", "b", "x"}, "\1\1\1\0\0\0b\1\0\0\0x"s, "+OK"},
      {{"APPEND", "b", "y"}, "\1\4\1\0\0\0b\1\0\0\0y"s, ":2"},
      {{"INCR", "{t}a"}, "\1\3\4\0\0\0{t}a"s, ":2"},
      {{"DEL", "b", "c"}, "\1\2\1\0\0\0b\1\0\0\0c"s, ":1"}};
  for (const auto& [request, record, reply] : commands) {
    EXPECT_EQ(std::get<kv::Write>(kv::Interpret(request)).record, record);
    EXPECT_EQ(RunRecord(record), reply);
  }
  MemorySnapshot old;
  old.bytes = zeros + "\x0f\1\7\4\0\0\0{t}a\1\0\0\0"s + '2' + zeros + "\2\1\7";
  MemorySnapshot taken;
  ASSERT_TRUE(store().TakeSnapshot().value().WriteTo(taken).ok());
  EXPECT_EQ(taken.bytes, zeros + "\x10\1\x08\5\0\0\0d{t}a\1\0\0\0"s + '2' + zeros + "\2\1\x08");
  EXPECT_EQ(Format(), "1");

  Run({"EXPIRE", "{t}a", "5"});
  Seal();
  EXPECT_EQ(Format(), "2");
  ASSERT_TRUE(store().Restore(old).ok());
  EXPECT_THAT(Rows(), ElementsAre(testing::Pair("d{t}a", "2")));
  EXPECT_EQ(Ask(Probe::kTtl, "{t}a"), ":-1");
}

TEST_F(StoreCommandTest, Format2IsFixed) {
  const auto fields = [](const kv::Request& request) {
    const std::string bytes = std::get<kv::Write>(kv::Interpret(request)).record;
    std::string text = std::to_string(bytes.at(1));
    const kv::Record record = kv::Decode(bytes).value();
    for (const std::string_view field : record.fields) (text += ' ') += field;
    return text;
  };
  const std::vector<std::pair<kv::Request, std::string>> commands{
      {{"SET", "k", "v", "NX", "GET", "EX", "2"}, "9 k v 81 2000"},
      {{"SET", "k", "v", "XX", "KEEPTTL"}, "9 k v 34 0"},
      {{"MSET", "k", "v"}, "10 k v"},
      {{"SETNX", "k", "v"}, "11 k v"},
      {{"DECRBY", "k", "3"}, "12 k -3"},
      {{"GETDEL", "k"}, "13 k"},
      {{"PEXPIREAT", "k", "7", "GT"}, "14 k 132 7"},
      {{"PEXPIRE", "k", "7", "LT"}, "14 k 72 7"},
      {{"PERSIST", "k"}, "15 k"}};
  for (const auto& [request, text] : commands) EXPECT_EQ(fields(request), text);

  Set("{t}a", "v");
  RunRecord("\1\x11");
  Run({"DEL", "{t}a"});
  Run({"PSETEX", "k", "24", "v"});
  RunRecord("\1\x10");
  const std::string deadline = kv::EncodeNumber(1024);
  EXPECT_EQ(Rows(), (ldb::Rows{{"dk", "v"},
                               {"ek", deadline},
                               {'f' + deadline + 'k', ""},
                               {"mclock", kv::EncodeNumber(1000)},
                               {"msealed", ""}}));
  MemorySnapshot taken;
  ASSERT_TRUE(store().TakeSnapshot().value().WriteTo(taken).ok());
  EXPECT_THAT(taken.bytes.substr(8), testing::StartsWith("\1\x08\2\0\0\0dk\1\0\0\0v"s));
  for (const char space : {'g', 'p'}) {
    taken.bytes[14] = space;
    EXPECT_THAT(store().Restore(taken).message(), HasSubstr("unknown kind of row"));
  }
}

TEST_F(StoreCommandTest, FlagsAndKindsOfALaterReleaseAreNotSkipped) {
  for (const kv::Record& record : std::vector<kv::Record>{{Kind::kSetWith, {"k", "v", "256", "0"}},
                                                          {Kind::kExpire, {"k", "64", "x"}},
                                                          {Kind::kMset, {"k"}},
                                                          {Kind{99}, {"{t}k"}}}) {
    EXPECT_EQ(Execute(kv::Encode(record)).status().code(), StatusCode::kGroupStopped);
  }
}

}  // namespace
}  // namespace synod::test
