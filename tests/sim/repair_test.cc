// Damaged values, checkpoints and state machines are repaired from peers, in the running process.
#include "node/wire/wire.h"
#include "sim/member_scenario.h"

namespace synod::sim {
namespace {

// A well-formed frame in which one bit of each fetched value differs.
Bytes WithOtherValues(const Bytes& frame) {
  Envelope envelope = DecodeFrame(frame).value();
  for (Envelope::Item& item : envelope.items) {
    auto* page = std::get_if<Fetched>(std::get_if<Message>(&item.message));
    if (page == nullptr) continue;
    for (Value& value : page->values) {
      std::string bytes(value.view());
      bytes[bytes.size() / 2] ^= 1;
      value = Value(std::move(bytes));
    }
  }
  std::string forged;
  for (const Bytes& piece : EncodeFrame(envelope)) forged += piece.view();
  return Bytes(std::move(forged));
}

class Repair : public MemberScenario {
 protected:
  static Config Scrubbed(Config config = OnDemand()) {
    config.scrub_bytes_per_second = 1 << 20;
    config.scrub_interval = 5 * config.lease;
    return config;
  }

  // Commits a value that can be found in the files, and a few more behind it.
  std::string Marked() {
    const Call& marked = A().Propose({.value_bytes = 3000});
    EXPECT_TRUE(Succeeds(marked));
    Write(A(), 4);
    DemandConvergence(cluster());
    return marked.Value();
  }

  // A and B vote for a value that C misses. Returns it with all of them stopped, and B's copy
  // damaged. B has not heard that it is chosen.
  std::string LoseTheVoteOfB() {
    C().Stop();
    const Call& call =
        A().Propose({.value_bytes = 3000}, [this](const Call&) { network().Cut(a_, b_); });
    EXPECT_TRUE(Succeeds(call));
    A().Stop();
    B().Stop();
    B().Start();  // So that the vote is not in the last write.
    B().Stop();
    network().MendAll();
    EXPECT_TRUE(B().DamageValue(call.Value()));
    cluster().checker().AllowStall(kGroup);
    return call.Value();
  }

  static Repairs RepairsOn(Host& host) { return host.StatusOfNode().repairs; }

  // Nobody has given up a vote, so the members have never changed.
  void ExpectAllWhole() {
    Settle();
    for (const NodeId id : cluster().nodes()) {
      EXPECT_THAT(cluster()[id].SetAside(), IsEmpty());
      EXPECT_EQ(MembersOn(cluster()[id]).version, 1);
    }
  }
};

TEST_P(Repair, EachNodeHasAnotherValueDamagedAndAllAreServed) {
  ASSERT_NO_FATAL_FAILURE(Found(Scrubbed({})));
  const std::vector<std::string> values{Marked(), Marked(), Marked()};
  const Counts before = CountsOn(A());
  for (const NodeId id : cluster().nodes()) {
    cluster()[id].Stop();
    ASSERT_TRUE(cluster()[id].DamageValue(values[id.value() - 1]));
  }
  cluster().StartAll();
  for (Host* host : {&A(), &B(), &C()}) {
    EXPECT_EQ(CountsOn(*host), before);
    EXPECT_TRUE(Soon([&] { return RepairsOn(*host).values == 1; }));
  }
  ExpectAllWhole();
}

TEST_P(Repair, TheScrubFindsDamageThatNobodyReadsAndTheNodeGoesOnVoting) {
  ASSERT_NO_FATAL_FAILURE(Found(Scrubbed()));
  const std::string value = Marked();
  B().Stop();
  ASSERT_TRUE(C().DamageValue(value));
  KeepWriting(A());
  ASSERT_TRUE(Soon([&] { return RepairsOn(C()).values == 1; }));
  EXPECT_THAT(refusals_, IsEmpty());
  ExpectAllWhole();
}

TEST_P(Repair, AValueThatDoesNotFitTheRunningChecksumIsRefused) {
  ASSERT_NO_FATAL_FAILURE(Found(Scrubbed()));
  const std::string value = Marked();
  network().SetFilter([&](NodeId from, NodeId to, const Bytes& frame) {
    if (to != c_ || frame.view().find(value) == std::string::npos) return false;
    network().Carry(from, to, Lane::kData, WithOtherValues(frame));
    return true;
  });
  ASSERT_TRUE(C().DamageValue(value));
  EXPECT_TRUE(Soon([&] {
    return C().StatusOf(kGroup).damage.message().find("running checksum") != std::string::npos;
  }));
  EXPECT_EQ(RepairsOn(C()).values, 0);
  network().SetFilter(nullptr);
  ExpectAllWhole();
}

TEST_P(Repair, TwoReplicasThatAskEachOtherForADamagedValueBothTrimIt) {
  ASSERT_NO_FATAL_FAILURE(Found(Scrubbed()));
  const std::string value = Marked();
  ASSERT_NO_FATAL_FAILURE(Trim(A()));
  for (Host* host : {&B(), &C()}) {
    host->temper().snapshot_cost = lease();  // So each has asked before the other can trim.
    ASSERT_TRUE(host->DamageValue(value));
  }
  EXPECT_TRUE(Soon([&] { return RepairsOn(B()).values == 1 && RepairsOn(C()).values == 1; }));
  ExpectAllWhole();
}

TEST_P(Repair, AnExecutedValueThatNobodyHasHoldsUpNoLaterOneWhileTrimmingIsPaused) {
  Config config = OnDemand();
  config.checkpoints.retain_bytes = 16 * kKiB;  // No replay point comes between the small values.
  ASSERT_NO_FATAL_FAILURE(Found(config));
  C().PauseTrimming(true);
  const Call& executed = A().Propose({.value_bytes = 100});
  ASSERT_TRUE(Succeeds(executed));
  DemandConvergence(cluster());
  C().temper().error_chance = 1;  // So it must read what follows from its log.
  ASSERT_NO_FATAL_FAILURE(Write(A(), 1));
  const Call& needed = A().Propose({.value_bytes = 100});
  ASSERT_TRUE(Succeeds(needed));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3, kGroup, 16 * kKiB));
  cluster().RunFor(lease());
  for (Host* host : {&A(), &B()}) {
    ASSERT_TRUE(Succeeds(host->Checkpoint({})));
    ASSERT_TRUE(Soon([&] { return host->StatusOf(kGroup).trimmed_instance > 0; }));
  }
  ASSERT_TRUE(C().DamageValue(executed.Value()) && C().DamageValue(needed.Value()));
  C().temper().error_chance = 0;
  ASSERT_TRUE(Soon([&] { return CaughtUp(C()); }));
  EXPECT_EQ(RepairsOn(C()).values, 2);
  C().PauseTrimming(false);
  ExpectAllWhole();
}

TEST_P(Repair, AHalfRestoredMachineWaitsForACheckpointThatHasIt) {
  Config config = OnDemand();
  config.machines.fill(MachineKind::kInMemory);
  config.state_bytes = 30 * kKiB;
  Create(config);
  a_ = NodeId{1};
  b_ = NodeId{2};
  c_ = NodeId{3};
  for (Host* host : {&A(), &B()}) host->setup().old_release = true;  // It lacks the last SMID.
  cluster().StartAll();
  ASSERT_TRUE(Succeeds(A().Propose({.timeout = 50 * lease()})));
  ASSERT_NO_FATAL_FAILURE(Trim(C()));
  C().Stop();
  const std::string path =
      Text("data/checkpoints/", C().files().Names("data/checkpoints").at(0), "/0.data");
  C().FlipBit(path, C().files().Contents(path).size() - 1, 1);
  cluster().checker().OnStateDamage(c_, kGroup);
  C().Start();
  ASSERT_TRUE(Soon(
      [&] { return C().StatusOf(kGroup).damage.message().find("SMID 3") != std::string::npos; }));
  B().setup().old_release = false;
  B().Stop();
  B().Start();
  EXPECT_TRUE(Soon([&] { return RepairsOn(C()).replicas == 1; }));
  EXPECT_EQ(CountsOn(C()), (Counts{1, 0, 0}));
}

TEST_P(Repair, ADamagedManifestOnAMajorityLosesNothing) {
  ASSERT_NO_FATAL_FAILURE(Found());
  C().Stop();
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  const Counts before = CountsOn(A());
  for (Host* host : {&A(), &B()}) {
    host->Stop();
    host->FlipBit("data/synod.manifest", 10, 1);
  }
  cluster().StartAll();
  EXPECT_EQ(CountsOn(C()), before);
  EXPECT_GT(RepairsOn(A()).records, 0);
  ExpectAllWhole();
}

TEST_P(Repair, ALostVoteThatMayHaveChosenStallsTheGroupUntilItsOtherCopyIsBack) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(A());
  LoseTheVoteOfB();
  Heal(cluster(), {b_, c_});
  EXPECT_FALSE(Commits(C()));
  EXPECT_THAT(B().StatusOf(kGroup).damage.message(), HasSubstr("instance"));
  A().Start();
  EXPECT_EQ(CountOn(C()), before + 1);
  ExpectAllWhole();
}

TEST_P(Repair, ANodeWithALostVoteHelpsToElectOneThatHasTheValue) {
  ASSERT_NO_FATAL_FAILURE(Found());
  const std::uint64_t before = CountOn(A());
  LoseTheVoteOfB();
  Heal(cluster(), {a_, b_});
  EXPECT_EQ(CountOn(B()), before + 1);
  ExpectAllWhole();
}

TEST_P(Repair, ADamagedCheckpointIsReplacedAndItsNodeVotesMeanwhile) {
  Config config = OnDemand();
  config.machines.fill(MachineKind::kInMemory);  // So that a start reads all of it.
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 30));
  const Counts before = CountsOn(A());
  ASSERT_NO_FATAL_FAILURE(Trim(C()));
  C().Stop();
  ASSERT_TRUE(C().DamageCheckpoint(GetParam() % 4 < 2 ? "manifest" : ".data"));
  B().Stop();
  C().Start();
  EXPECT_EQ(CountsOn(C()), before);
  EXPECT_EQ(RepairsOn(C()).replicas, 1);
  ExpectAllWhole();
}

TEST_P(Repair, ACheckpointWithAnUnreadableSectorIsReplaced) {
  Config config = OnDemand();
  config.machines.fill(MachineKind::kInMemory);
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 30));
  const Counts before = CountsOn(A());
  ASSERT_NO_FATAL_FAILURE(Trim(C()));
  C().Stop();
  for (const std::string& name : C().files().Names("data/checkpoints")) {
    const std::string path =
        Text("data/checkpoints/", name, GetParam() % 4 < 2 ? "/manifest" : "/0.data");
    if (C().files().Exists(path)) C().files().MakeUnreadable(path, 0);
  }
  cluster().checker().OnStateDamage(c_, kGroup);
  C().Start();
  ASSERT_TRUE(C().up());
  EXPECT_EQ(CountsOn(C()), before);
  EXPECT_EQ(RepairsOn(C()).replicas, 1);
  ExpectAllWhole();
}

TEST_P(Repair, OneReplicaOfManyIsRebuiltByOneTransferWhenItsMachineHasLostData) {
  Config config = OnDemand();
  config.groups = 33;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  for (const GroupId group : cluster().groups()) {
    ASSERT_NO_FATAL_FAILURE(Write(A(), 3, group));
    ASSERT_NO_FATAL_FAILURE(Trim(C(), group));
  }
  C().Stop();
  const std::optional<GroupId> group =
      C().HarmMachine(GetParam() % 4 < 2 ? Host::Harm::kLost : Host::Harm::kDamaged);
  ASSERT_TRUE(group);
  C().temper().restore_cost = lease();
  const std::uint64_t snapshots = A().deeds().snapshots + B().deeds().snapshots;
  C().Start();
  ASSERT_TRUE(Soon([&] { return RepairsOn(C()).replicas == 1; }));
  EXPECT_TRUE(Commits(C(), *group));
  EXPECT_LE(C().deeds().peer_restores, kSmids);
  EXPECT_LE(A().deeds().snapshots + B().deeds().snapshots - snapshots, kSmids + 1);
  ExpectAllWhole();
}

TEST_P(Repair, ARebuildOnDemandEndsThoughItsReplicaKeepsFetchingValues) {
  Config config = OnDemand();
  config.state_bytes = 30 * kKiB;
  config.checkpoints.transfer_bytes_per_second = 45 * kKiB;
  if (GetParam() % 4 < 2) config.tuning.max_copy_bytes = 0;
  ASSERT_NO_FATAL_FAILURE(Found(config));
  ASSERT_NO_FATAL_FAILURE(Write(A(), 3));
  StartLoad(std::chrono::milliseconds(10), 8);
  const auto answer = C().Rebuild(kGroup, std::chrono::seconds(15));
  while (!*answer && cluster().checker().violation().empty()) {
    network().CutLane(a_, c_, Lane::kData);
    cluster().RunFor(lease() / 4);
    network().MendAll();
    cluster().RunFor(2 * lease());
  }
  StopLoad();
  ASSERT_TRUE(*answer);
  EXPECT_TRUE((*answer)->ok()) << (*answer)->status().ToString();
  EXPECT_EQ(load_failures_, 0);
  ExpectAllWhole();
}

INSTANTIATE_TEST_SUITE_P(Seeds, Repair, ::testing::Range(0, 4));

}  // namespace
}  // namespace synod::sim
