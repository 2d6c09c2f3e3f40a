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
    for (std::size_t round = 0; round < hogs_.size(); ++round) {
      for (User& hog : hogs_) hog.Pump();
    }
    return std::ranges::count_if(hogs_, [](User& hog) { return !hog.Ended(); });
  }

  const std::string megabyte_ = std::string(1'000'000, 'x');
  Site small_{world, {.memory_bytes = 2 * kHalf}};
  std::deque<User> hogs_;
};

TEST_F(ClientMemoryTest, ThoseWhoDoNotReadAreDroppedBeforeOneWhoDoes) {
  Do({Create("/big", megabyte_)});
  User reader(small_);
  for (int i = 0; i < 10; ++i) {
    hogs_.emplace_back(small_).Block(true);
    hogs_.back().Send({GetData("/big")});
  }
  EXPECT_EQ(Survivors(), 4);
  EXPECT_THAT(small_.logged, HasSubstr("requests and replies take half of synod.clientMemoryMb"));

  for (int i = 0; i < 5; ++i) small_.service.Tick();
  reader.Send(std::vector(5, GetData("/big")));
  EXPECT_EQ(reader.Replies().size(), 5);
  EXPECT_FALSE(reader.Ended());
}

TEST_F(ClientMemoryTest, WhatASocketHasTakenCountsUntilItIsWritten) {
  Do({Create("/big", megabyte_)});
  for (int i = 0; i < 10; ++i) hogs_.emplace_back(small_).stalls_in_write = true;
  for (User& hog : hogs_) hog.Send({GetData("/big")});
  const auto has_output = [](const User& hog) { return !hog.received.empty(); };
  EXPECT_EQ(std::ranges::count_if(hogs_, has_output), 5) << "the dropped one has yet to close";
  EXPECT_EQ(Survivors(), 4);
}

TEST_F(ClientMemoryTest, UnfinishedAndUnansweredRequestsCount) {
  for (int i = 0; i < 10; ++i) hogs_.emplace_back(small_);
  for (int i = 0; i < 5; ++i) hogs_[i].Write(Framed(megabyte_).substr(0, 999'000));
  for (int i = 5; i < 10; ++i) hogs_[i].Send({SetData("/", megabyte_)});
  EXPECT_EQ(Survivors(), 4);

  // Their leaving frees all of it.
  hogs_.clear();
  for (int i = 0; i < 4; ++i)
    hogs_.emplace_back(small_).Write(Framed(megabyte_).substr(0, 999'000));
  EXPECT_EQ(Survivors(), 4);
}

TEST_F(ClientMemoryTest, AWriteWaitsUntilTheLargeRepliesAheadOfItHaveBeenRead) {
  Do({Create("/big", megabyte_)});
  User user(small_);
  user.Block(true);
  user.Send({Create("/first"), GetData("/big"), GetData("/big"), GetData("/big"), Create("/last")});
  EXPECT_EQ(small_.pending.size(), 1);
  small_.Settle();
  user.Block(false);
  small_.Settle();
  EXPECT_EQ(user.Replies().size(), 5);
}

TEST_F(ClientMemoryTest, RepliesThatSwellAheadOfAWriteStopAtTheLimit) {
  Do({Create("/big")});
  User user(small_);
  small_.holds_reads = true;
  user.Send(std::vector(30, GetData("/big")));
  user.Send({Create("/x")});
  Do({SetData("/big", megabyte_)});
  small_.Settle();
  EXPECT_THAT(small_.logged, HasSubstr("its unread replies take half"));
  EXPECT_TRUE(user.Ended());
}

TEST_F(ClientMemoryTest, WatchesHaveAHalfOfTheirOwn) {
  Do({Create("/big", megabyte_)});
  User modest(small_);
  modest.Send({GetData("/big", true)});
  modest.Replies();
  for (int i = 0; i < 10; ++i) {
    hogs_.emplace_back(small_).Send({Look(OpCode::kExists, '/' + megabyte_, true)});
  }
  EXPECT_EQ(Survivors(), 4);
  for (int i = 0; i < 10; ++i)
    hogs_.emplace_back(small_).Write(Framed(megabyte_).substr(0, 999'000));
  EXPECT_EQ(Survivors(), 8);
  Do({Delete("/big")});
  small_.ExecuteAll();
  EXPECT_THAT(modest.Replies(), ElementsAre("event 2 /big"));
}

TEST_F(ClientMemoryTest, HeavyWritersTakeTurnsAndALightOneDoesNotWait) {
  User light(a);
  for (int i = 0; i < 40; ++i) hogs_.emplace_back(a);
  for (User& hog : hogs_) hog.Send({SetData("/", megabyte_)});
  EXPECT_EQ(a.pending.size(), 34);
  light.Send({Create("/x")});
  EXPECT_EQ(a.pending.size(), 35);
  a.Settle();
  EXPECT_EQ(Survivors(), 40);
  a.Settle();
  for (User& hog : hogs_) EXPECT_THAT(hog.Replies(), ElementsAre("1: ok"));
}

}  // namespace
}  // namespace coordinator::test
