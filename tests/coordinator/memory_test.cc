// The memory of all connections together.
#include <algorithm>

#include "coordinator/fixture.h"

namespace coordinator::test {
namespace {

class ClientMemoryTest : public TwoServers {
 protected:
  static constexpr std::size_t kHalf = std::size_t{4} << 20;

  // One socket's closing lets others go on.
  std::ptrdiff_t Survivors() {
    for (std::size_t round = 0; round < hogs.size(); ++round) {
      for (User& hog : hogs) hog.Pump();
    }
    return std::ranges::count_if(hogs, [](User& hog) { return !hog.Ended(); });
  }

  const std::string megabyte = std::string(1'000'000, 'x');
  Site small{world, {.memory_bytes = 2 * kHalf}};
  std::deque<User> hogs;
};

TEST_F(ClientMemoryTest, ThoseWhoDoNotReadAreDroppedBeforeOneWhoDoes) {
  Do({Create("/big", megabyte)});
  User reader(small);
  for (int i = 0; i < 10; ++i) {
    hogs.emplace_back(small).Block(true);
    hogs.back().Send({GetData("/big")});
  }
  EXPECT_EQ(Survivors(), 4);
  EXPECT_THAT(small.logged, HasSubstr("requests and replies take half of synod.clientMemoryMb"));

  for (int i = 0; i < 5; ++i) small.service.Tick();
  reader.Send(std::vector(5, GetData("/big")));
  EXPECT_EQ(reader.Replies().size(), 5);
  EXPECT_FALSE(reader.Ended());
}

TEST_F(ClientMemoryTest, WhatASocketHasTakenCountsUntilItIsWritten) {
  Do({Create("/big", megabyte)});
  for (int i = 0; i < 10; ++i) hogs.emplace_back(small).stalls_in_write = true;
  for (User& hog : hogs) hog.Send({GetData("/big")});
  const auto has_output = [](const User& hog) { return !hog.received.empty(); };
  EXPECT_EQ(std::ranges::count_if(hogs, has_output), 5) << "the dropped one has yet to close";
  EXPECT_EQ(Survivors(), 4);
}

TEST_F(ClientMemoryTest, UnfinishedAndUnansweredRequestsCount) {
  for (int i = 0; i < 10; ++i) hogs.emplace_back(small);
  for (int i = 0; i < 5; ++i) hogs[i].Write(Framed(megabyte).substr(0, 999'000));
  for (int i = 5; i < 10; ++i) hogs[i].Send({SetData("/", megabyte)});
  EXPECT_EQ(Survivors(), 4);

  // Their leaving frees all of it.
  hogs.clear();
  for (int i = 0; i < 4; ++i) hogs.emplace_back(small).Write(Framed(megabyte).substr(0, 999'000));
  EXPECT_EQ(Survivors(), 4);
}

TEST_F(ClientMemoryTest, AWriteWaitsUntilTheLargeRepliesAheadOfItHaveBeenRead) {
  Do({Create("/big", megabyte)});
  User user(small);
  user.Block(true);
  user.Send({Create("/first"), GetData("/big"), GetData("/big"), GetData("/big"), Create("/last")});
  EXPECT_EQ(small.pending.size(), 1);
  small.Settle();
  user.Block(false);
  small.Settle();
  EXPECT_EQ(user.Replies().size(), 5);
}

TEST_F(ClientMemoryTest, RepliesThatSwellAheadOfAWriteStopAtTheLimit) {
  Do({Create("/big")});
  User user(small);
  small.holds_reads = true;
  user.Send(std::vector(30, GetData("/big")));
  user.Send({Create("/x")});
  Do({SetData("/big", megabyte)});
  small.Settle();
  EXPECT_THAT(small.logged, HasSubstr("its unread replies take half"));
  EXPECT_TRUE(user.Ended());
}

TEST_F(ClientMemoryTest, WatchesHaveAHalfOfTheirOwn) {
  Do({Create("/big", megabyte)});
  User modest(small);
  modest.Send({GetData("/big", true)});
  modest.Replies();
  for (int i = 0; i < 10; ++i) {
    hogs.emplace_back(small).Send({Look(OpCode::kExists, '/' + megabyte, true)});
  }
  EXPECT_EQ(Survivors(), 4);
  for (int i = 0; i < 10; ++i) hogs.emplace_back(small).Write(Framed(megabyte).substr(0, 999'000));
  EXPECT_EQ(Survivors(), 8);
  Do({Delete("/big")});
  small.ExecuteAll();
  EXPECT_THAT(modest.Replies(), ElementsAre("event 2 /big"));
}

TEST_F(ClientMemoryTest, HeavyWritersTakeTurnsAndALightOneDoesNotWait) {
  User light(a);
  for (int i = 0; i < 40; ++i) hogs.emplace_back(a);
  for (User& hog : hogs) hog.Send({SetData("/", megabyte)});
  EXPECT_EQ(a.pending.size(), 34);
  light.Send({Create("/x")});
  EXPECT_EQ(a.pending.size(), 35);
  a.Settle();
  EXPECT_EQ(Survivors(), 40);
  a.Settle();
  for (User& hog : hogs) EXPECT_THAT(hog.Replies(), ElementsAre("1: ok"));
}

}  // namespace
}  // namespace coordinator::test
