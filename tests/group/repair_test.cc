#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <utility>
#include <vector>

#include "group/fakes.h"
#include "group/repair/digest_hasher.h"
#include "group/repair/marker_schedule.h"

namespace synod::test {
namespace {

struct DigestHasherTest : testing::Test, FakeNode {
  void HashAll(Result<std::map<Smid, Digest>> digests) {
    hasher.Hash(std::move(digests), [this](std::vector<MachineDigest> hashes) {
      results.push_back(std::move(hashes));
    });
  }

  SerialExecutor executor{threads};
  DigestHasher hasher{kGroup, services, scheduler, executor};
  std::vector<std::vector<MachineDigest>> results;
};

TEST_F(DigestHasherTest, LeavesOutADigestThatFailsAndReportsOnTheLoop) {
  std::map<Smid, Digest> digests;
  digests.emplace(Smid{1},
                  Digest(1, [](DigestWriter&) { return Status(StatusCode::kIoError, "x"); }));
  digests.emplace(Smid{2}, Digest(1, [this](DigestWriter& out) {
                    clock.now += std::chrono::seconds(2);
                    return out.Add("key", "value");
                  }));
  HashAll(std::move(digests));
  threads.RunAll();
  EXPECT_TRUE(results.empty());
  RunTasks();
  ASSERT_EQ(results.at(0).size(), 1U);
  EXPECT_EQ(results[0][0].smid, Smid{2});
  EXPECT_EQ(results[0][0].hash, Hash("value", Hash("key")));
  EXPECT_EQ(Milliseconds(hasher.last_duration()), 2000);
}

TEST_F(DigestHasherTest, RemembersThatNoMachineHasDigests) {
  HashAll(Status(StatusCode::kGroupStopped, "stopped"));
  RunTasks();
  EXPECT_FALSE(hasher.unsupported());
  HashAll(Status(StatusCode::kUnsupported, "none"));
  HashAll(Status(StatusCode::kGroupStopped, "stopped"));
  RunTasks();
  EXPECT_TRUE(hasher.unsupported());
  EXPECT_EQ(results.size(), 3U);
}

struct MarkerScheduleTest : testing::Test, FakeNode {
  MarkerScheduleTest() { settings.digest_interval = std::chrono::seconds(100); }

  bool WantsAfter(int seconds) {
    return markers.WantsMarker(/*chosen=*/10, /*last_marker=*/5,
                               clock.now + std::chrono::seconds(seconds));
  }

  MarkerSchedule markers{kGroup, settings, threads, scheduler};
};

TEST_F(MarkerScheduleTest, OnlyNewCommandsBeginAnInterval) {
  markers.SetTimer(5, {}, clock.now);
  EXPECT_FALSE(WantsAfter(1000));
  markers.OnCommands();
  markers.SetTimer(5, {}, clock.now);
  markers.SetTimer(5, {}, clock.now);
  threads.FireTimers();
  RunTasks();
  EXPECT_EQ(scheduler.wakes, 1);
  EXPECT_FALSE(WantsAfter(74));
  EXPECT_TRUE(WantsAfter(100));
  markers.OnMarker();
  markers.SetTimer(5, {}, clock.now);
  EXPECT_FALSE(WantsAfter(1000));
}

TEST_F(MarkerScheduleTest, SlowHashingStretchesTheInterval) {
  markers.OnCommands();
  markers.SetTimer(5, std::chrono::seconds(10), clock.now);
  EXPECT_FALSE(WantsAfter(199));
  EXPECT_TRUE(WantsAfter(200));
}

TEST_F(MarkerScheduleTest, ARequestWaitsForTheProposedMarkerAndEndsWithTheTerm) {
  markers.OnRequest(4);
  EXPECT_FALSE(WantsAfter(0));
  markers.OnRequest(5);
  EXPECT_TRUE(WantsAfter(0));
  markers.OnProposed(11);
  markers.OnRequest(10);
  EXPECT_FALSE(WantsAfter(0));
  markers.OnNotMaster();
  EXPECT_FALSE(WantsAfter(0));
  markers.OnRequest(10);
  EXPECT_TRUE(WantsAfter(0));
}

}  // namespace
}  // namespace synod::test
