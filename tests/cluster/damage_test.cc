// Processes of synod-kv whose files have flipped bits.

#include <gmock/gmock.h>

#include "cluster/mishap.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(DamagedLogTest, ADifferentValueOnEachNodeIsRepaired) {
  constexpr int kKeys = 100;
  MishapCluster cluster(3);
  cluster.StartAll();
  ASSERT_NO_FATAL_FAILURE(cluster.WriteKeys(1, kKeys));
  for (const int id : {1, 2, 3}) ASSERT_NO_FATAL_FAILURE(cluster.ExpectKeys(id, kKeys));
  cluster.StopAll({1, 2, 3});
  for (const int id : {1, 2, 3}) {
    ASSERT_GT(FlipBitOf(MishapCluster::Value(20 * id), cluster.DataOf(id), ".segment"), 0);
    cluster.Start(id);
  }
  for (const int id : {1, 2, 3}) {
    ASSERT_NO_FATAL_FAILURE(cluster.ExpectKeys(id, kKeys));
    ASSERT_TRUE(Eventually([&] { return !cluster.Shows(id, "repairs:values=0"); }));
    EXPECT_TRUE(cluster.Shows(id, "repairs:values=1,"));
    EXPECT_FALSE(fs::exists(cluster.DataOf(id) / "damaged-1"));
    EXPECT_EQ(cluster.Insist(id, {"SET", "after", "v"}), "+OK");
  }
}

TEST(DamagedLogTest, TheManifestsOfTheOnlyNodesWithAValueAreRepaired) {
  MishapCluster cluster(3);
  cluster.StartAll();
  ASSERT_EQ(cluster.Insist(3, {"SET", "k", "old"}), "+OK");
  cluster.StopAll({3});
  ASSERT_EQ(cluster.Insist(1, {"SET", "k", "new"}), "+OK");
  cluster.StopAll({1, 2});
  for (const int id : {1, 2}) FlipBit(cluster.DataOf(id) / "synod.manifest", 10);
  for (const int id : {1, 2, 3}) cluster.Start(id);
  for (const int id : {1, 2, 3}) {
    ASSERT_EQ(cluster.Insist(id, {"GET", "k"}), "$new");
    EXPECT_FALSE(fs::exists(cluster.DataOf(id) / "damaged-1"));
  }
}

// The parameter says whether the log is trimmed, and so cannot supply the keys.
class DamagedDatabaseTest : public testing::TestWithParam<bool> {
 protected:
  static constexpr int kKeys = 120;
  static constexpr std::uint64_t kGroups = 3;
  static constexpr const char* kVictim = "{t}2";

  // Leaves the keys in the write-ahead file of the stopped node `id`. kVictim lies between
  // two large values, so that its block of a table holds nothing that a start reads. Checkpoints
  // sync it, so that damage to it cannot pass for what a power cut does.
  void Fill(int nodes, int id) {
    Arguments flags{"--checkpoint_bytes=2KiB"};
    if (GetParam()) flags.emplace_back("--retain_bytes=0");
    cluster_ = std::make_unique<MishapCluster>(nodes, kGroups, flags);
    kv_ = cluster_->DataOf(id) / "kv";
    cluster_->StartAll();
    for (const char* key : {"{t}1", "{t}3"}) {
      ASSERT_EQ(cluster_->Insist(id, {"SET", key, std::string(5000, 'x')}), "+OK");
    }
    ASSERT_EQ(cluster_->Insist(id, {"SET", kVictim, victim_}), "+OK");
    ASSERT_NO_FATAL_FAILURE(cluster_->WriteKeys(id, kKeys));
    const char* const reached = GetParam() ? "trimmed" : "checkpoint";
    for (std::uint64_t group = 0; group < kGroups; ++group) {
      ASSERT_TRUE(Eventually([&] { return cluster_->Info(id, group, reached) > 0; }));
    }
    cluster_->Kill({id});
  }

  // Opening moves the keys to a table.
  void DamageTable(int id) {
    cluster_->Start(id);
    cluster_->Kill({id});
    ASSERT_EQ(FlipBitOf(victim_.substr(50, 20), kv_, ".ldb"), 1);
  }

  std::string Aside() const { return kv_.string() + ".damaged-1"; }

  const std::string victim_ = MishapCluster::Value(kKeys);
  std::unique_ptr<MishapCluster> cluster_;
  fs::path kv_;
};

INSTANTIATE_TEST_SUITE_P(, DamagedDatabaseTest, testing::Bool(),
                         [](const auto& test) { return test.param ? "Trimmed" : "Whole"; });

TEST_P(DamagedDatabaseTest, OneThatCannotBeOpenedIsSetAsideAndRebuilt) {
  ASSERT_NO_FATAL_FAILURE(Fill(3, 2));
  ASSERT_GT(FlipBitOf(victim_, kv_, ".log"), 0);
  cluster_->Start(2);
  ASSERT_NO_FATAL_FAILURE(cluster_->ExpectKeys(2, kKeys));
  EXPECT_EQ(cluster_->Insist(2, {"GET", kVictim}), '$' + victim_);
  EXPECT_THAT(cluster_->Log(2), HasSubstr(Aside()));
  EXPECT_TRUE(fs::exists(Aside() + "/CURRENT"));
  cluster_->ExpectVotes(2, /*other=*/1);
}

TEST_P(DamagedDatabaseTest, OneReadOfADamagedTableHasEveryGroupRebuilt) {
  ASSERT_NO_FATAL_FAILURE(Fill(3, 2));
  ASSERT_NO_FATAL_FAILURE(DamageTable(2));
  cluster_->Start(2);
  ASSERT_EQ(cluster_->Insist(2, {"GET", kVictim}), '$' + victim_);
  // The other groups are idle meanwhile.
  ASSERT_TRUE(Eventually([&] { return cluster_->Shows(2, "replicas=3"); }));
  ASSERT_NO_FATAL_FAILURE(cluster_->ExpectKeys(2, kKeys));
  EXPECT_THAT(cluster_->Log(2), HasSubstr(Aside()));

  cluster_->Kill({2});
  cluster_->Start(2);
  ASSERT_NO_FATAL_FAILURE(cluster_->ExpectKeys(2, kKeys));
  cluster_->ExpectVotes(2, /*other=*/1);
}

TEST_P(DamagedDatabaseTest, ALoneNodeKeepsADamagedTableAndServesTheRest) {
  ASSERT_NO_FATAL_FAILURE(Fill(1, 1));
  ASSERT_NO_FATAL_FAILURE(DamageTable(1));
  cluster_->StartAll();
  ASSERT_TRUE(Eventually([&] {
    return cluster_->Call(1, {"GET", kVictim}).find("checksum mismatch") != std::string::npos;
  }));
  ASSERT_TRUE(cluster_->Prints(1, "cannot rebuild"));
  ASSERT_NO_FATAL_FAILURE(cluster_->ExpectKeys(1, kKeys));
  EXPECT_FALSE(fs::exists(Aside()));
}

TEST_P(DamagedDatabaseTest, ALoneNodeReplaysItsLogOrSaysWhyItCannot) {
  ASSERT_NO_FATAL_FAILURE(Fill(1, 1));
  ASSERT_GT(FlipBitOf(victim_, kv_, ".log"), 0);
  cluster_->Start(1);
  EXPECT_THAT(cluster_->Log(1), HasSubstr(Aside()));
  if (!GetParam()) return cluster_->ExpectKeys(1, kKeys);
  ASSERT_TRUE(cluster_->Prints(1, "lost data"));
  EXPECT_THAT(cluster_->Call(1, {"GET", "key0"}), testing::StartsWith("-ERR "));

  // Nothing else was lost: with the bit put right, the files that were set aside serve again.
  cluster_->Kill({1});
  std::string flipped = victim_;
  flipped[0] ^= 1;
  ASSERT_GT(FlipBitOf(flipped, Aside(), ".log"), 0);
  fs::remove_all(kv_);
  fs::rename(Aside(), kv_);
  cluster_->Start(1);
  cluster_->ExpectKeys(1, kKeys);
}

}  // namespace
}  // namespace synod::test
