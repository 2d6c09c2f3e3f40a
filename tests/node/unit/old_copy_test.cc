// What a directory and its peers remember of its starts.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "fuzz/map_log.h"
#include "node/datadir/lineage.h"
#include "node/peers/held_votes.h"
#include "node/peers/peer_memory.h"
#include "node/peers/progress_stamper.h"

namespace synod::old_copy_test {
namespace {

constexpr Duration kInterval = std::chrono::milliseconds(100);
constexpr Time kNow{std::chrono::hours(1)};
constexpr DirectoryId kDirectory{7};

// Each start votes. Only one that a peer asks is seen.
struct Directory {
  std::optional<Sighting> Start(bool asked) {
    ++identity.start_count;
    identity.start = StartId{1000 + identity.start_count};
    lineage = ClaimLineage(log, identity, /*fingerprint=*/1).value();
    ProgressStamper stamper(lineage, kInterval);
    if (asked) stamper.OnAsked();
    stamper.OnVotes();
    if (const auto stamp = stamper.TakeStamp(kNow)) {
      EXPECT_TRUE(log.Store({stamp->record}).ok());
      stamper.OnStamped(1);
    }
    stamper.OnSynced(1);
    const std::optional<std::uint64_t> progress = stamper.synced();
    if (!progress) return std::nullopt;
    return Sighting{kDirectory, identity.start_count, identity.start, *progress};
  }

  fuzz::MapLog log;
  Identity identity{.cluster_name = "test", .node = NodeId{1}, .directory = kDirectory};
  Lineage lineage{};
};

TEST(LineageTest, StartsThatNoPeerHasSeenNeitherHideACopyNorMakeOne) {
  for (const int before_copy : {0, 10, 256}) {
    Directory directory;
    std::vector<std::optional<Sighting>> past;
    past.reserve(before_copy);
    for (int start = 0; start < before_copy; ++start) past.push_back(directory.Start(true));
    const std::uint64_t lost_count = directory.identity.start_count + 2;
    for (int start = 0; start < 300; ++start) EXPECT_FALSE(directory.Start(/*asked=*/false));

    EXPECT_EQ(directory.lineage.starts.size(), 256U);
    EXPECT_FALSE(directory.lineage.Includes({kDirectory, lost_count, StartId{5}, 0}));
    for (const auto& seen : past) EXPECT_TRUE(seen && directory.lineage.Includes(*seen));
  }
}

TEST(LineageTest, APeerMayHaveBeenAwayForMoreStartsThanAreKept) {
  Directory directory;
  const std::optional<Sighting> first = directory.Start(/*asked=*/true);
  for (int start = 0; start < 300; ++start) directory.Start(/*asked=*/true);
  EXPECT_EQ(directory.lineage.starts.size(), 256U);
  EXPECT_TRUE(first && directory.lineage.Includes(*first));
}

TEST(ProgressStamperTest, ItTellsOnlyWhatIsSyncedAndHurriesOnlyTheFirstStamp) {
  Lineage lineage{.directory = kDirectory, .progress = 4};
  ProgressStamper stamper(lineage, kInterval);
  stamper.OnAsked();
  auto stamp = stamper.TakeStamp(kNow);
  EXPECT_TRUE(stamp && stamp->urgent);
  stamper.OnStamped(2);
  stamper.OnSynced(1);
  EXPECT_EQ(stamper.synced(), std::nullopt);
  stamper.OnSynced(2);
  EXPECT_EQ(stamper.synced(), 5U);

  EXPECT_FALSE(stamper.TakeStamp(kNow + kInterval));
  stamper.OnVotes();
  EXPECT_FALSE(stamper.TakeStamp(kNow + kInterval / 2));
  stamp = stamper.TakeStamp(kNow + kInterval);
  EXPECT_TRUE(stamp && !stamp->urgent);
  EXPECT_EQ(stamper.synced(), 5U);
}

Envelope FromStart(std::uint64_t count) {
  return {.from = NodeId{2},
          .to = NodeId{1},
          .directory = kDirectory,
          .start_count = count,
          .start = StartId{count}};
}

TEST(PeerMemoryTest, AStartIsStoredOnceItsOwnRecordIsSynced) {
  PeerMemory memory({{NodeId{2}, {kDirectory, 1, StartId{1}, 0}}}, kInterval);
  EXPECT_TRUE(memory.HasStored(FromStart(1)));
  for (const std::uint64_t count : {2, 3}) {
    memory.OnReply(FromStart(count), {.start = {}, .progress = count});
    EXPECT_FALSE(memory.OnSynced(1));
    EXPECT_TRUE(memory.TakeChange(kNow));
    memory.OnAppended(count);
  }
  EXPECT_FALSE(memory.OnSynced(2));
  EXPECT_FALSE(memory.HasStored(FromStart(3)));
  EXPECT_TRUE(memory.OnSynced(3));
  EXPECT_TRUE(memory.HasStored(FromStart(3)));
  EXPECT_FALSE(memory.HasStored(FromStart(4)));
}

TEST(HeldVotesTest, OnlyMessagesAboutVotesWait) {
  HeldVotes held(kInterval);
  Envelope envelope = FromStart(2);
  for (const Message& message : std::vector<Message>{Prepare{}, Promise{}, Fetch{}, Accept{}}) {
    envelope.items.push_back({GroupId{0}, 1, message});
  }
  envelope.items.push_back({GroupId{0}, 1, Message(Accepted{})});
  envelope.items.push_back({GroupId{0}, 1, MembersNotice{}});
  held.HoldFrom(envelope, kNow);
  ASSERT_EQ(envelope.items.size(), 1U);
  EXPECT_TRUE(std::holds_alternative<Fetch>(std::get<Message>(envelope.items[0].message)));
  const std::vector<Envelope> waited = held.TakeAll();
  ASSERT_EQ(waited.size(), 1U);
  EXPECT_EQ(waited[0].start, envelope.start);
  EXPECT_EQ(waited[0].items.size(), 5U);
}

TEST(HeldVotesTest, WhatDoesNotFitIsDroppedAndWhatIsStaleMakesWay) {
  HeldVotes held(kInterval);
  const auto hold = [&](std::uint64_t count, Time now) {
    Accept accept{};
    accept.value = Value(std::string(HeldVotes::kMaxBytes / 2, 'v'));
    Envelope envelope = FromStart(count);
    envelope.items.push_back({GroupId{0}, 1, Message(accept)});
    held.HoldFrom(envelope, now);
    EXPECT_TRUE(envelope.items.empty());
  };
  for (const Duration later : {kInterval / 2, kInterval}) {
    hold(1, kNow);
    hold(2, kNow + later);
    const std::vector<Envelope> waited = held.TakeAll();
    ASSERT_EQ(waited.size(), 1U);
    EXPECT_EQ(waited[0].start_count, later < kInterval ? 1U : 2U);
  }
}

}  // namespace
}  // namespace synod::old_copy_test
