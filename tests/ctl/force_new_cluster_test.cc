// How restore and recover ask, and what they refuse. runbook_test.cc has them on a cluster.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ctl/data_directory.h"
#include "node/backup/backup_summary.h"

namespace synod::test {
namespace {

class CtlForceNewCluster : public DataDirectoryTest {
 protected:
  void SetUp() override {
    DataDirectoryTest::SetUp();
    Propose(0, "saved,");
    ASSERT_TRUE(node_->Checkpoint(GroupId{0}).ok());
    Propose(0, "logged,");
    ASSERT_TRUE(node_->Backup(backup_).ok());
    last_ = Propose(0, "later");
  }

  Json ClusterId() const {
    return Ctl({"verify", dir_, "--json"}).json()["identity"]["cluster_id"];
  }

  const std::string backup_ = scratch_.path() / "backup";
  const std::string target_ = scratch_.path() / "restored";
  Position last_;
};

TEST_F(CtlForceNewCluster, RecoverGoesAheadOnlyWhenConfirmed) {
  EXPECT_TRUE(Ctl({"recover", dir_, "--yes"}).Is(1, "running node"));
  EXPECT_TRUE(Ctl({"recover", backup_, "--yes"}).Is(1, "is a backup"));
  node_.reset();
  const Json old_id = ClusterId();
  const auto typing = [&](const std::string& answer) {
    return Shell("synodctl recover $DIR --json", {{"DIR", dir_}}, answer);
  };
  EXPECT_TRUE(Ctl({"recover", dir_}).Is(7, "terms leap forward"));
  EXPECT_TRUE(Shell("echo recover | synodctl recover $DIR", {{"DIR", dir_}}).Is(7, "no terminal"));
  EXPECT_TRUE(typing("yes\n").Is(7, "even if their clients were told of success"));
  EXPECT_TRUE(typing("\x04").Is(7, "not confirmed"));
  EXPECT_TRUE(Ctl({"recover", dir_, "--yes=false"}).Is(7));
  const Outcome plan = Ctl({"recover", dir_, "--dry-run", "--yes", "--json"});
  EXPECT_EQ(plan.json()["done"], false);
  EXPECT_EQ(plan.json()["groups"][0]["kept_instance"], last_.instance);
  ASSERT_EQ(ClusterId(), old_id);

  const Outcome done = typing(" Recover \n");
  ASSERT_TRUE(done.Is(0));
  EXPECT_NE(ClusterId(), old_id);
  EXPECT_EQ(ClusterId(), done.json()["cluster_id"]);
  node_ = Start(dir_).value();
  EXPECT_EQ(Read(0), "saved,logged,later");
}

TEST_F(CtlForceNewCluster, RecoverSaysThatADroppedGroupComesBackEmpty) {
  Options options = OptionsFor(target_, 2, "synod");
  options.members.push_back({NodeId{1}, node_->GetNodeStatus().value().address});
  options.join = true;
  const auto joiner = PNode::Start(std::move(options)).value();
  const GroupId created = node_->CreateGroup({.voters = {NodeId{1}}}).value();
  const MemberChange move = MemberChange::Replace(NodeId{1}, NodeId{2});
  ASSERT_TRUE(node_->ChangeMembers(created, move, {.timeout = kPatience}).ok());
  ASSERT_TRUE(Eventually([&] { return node_->DropLeftGroups(NodeId{1}).value().groups == 1; }));
  node_.reset();
  EXPECT_TRUE(Ctl({"recover", dir_, "--dry_run"}).Is(6, "had dropped comes back EMPTY"));
}

TEST_F(CtlForceNewCluster, RecoverRefusesADamagedSurvivor) {
  node_.reset();
  const Json old_id = ClusterId();
  Spoil(dir_, ".data", "saved");
  EXPECT_TRUE(Ctl({"recover", dir_, "--yes"}).Is(6));
  EXPECT_EQ(ClusterId(), old_id);
}

TEST_F(CtlForceNewCluster, RecoverShowsEachSourceAndOnlyReadsTheOthers) {
  const auto beside = [&](const char* name) -> std::string { return scratch_.path() / name; };
  node_.reset();
  std::filesystem::copy(dir_, beside("behind"), std::filesystem::copy_options::recursive);
  node_ = Start(dir_).value();
  Propose(0, ",latest");
  EXPECT_TRUE(Ctl({"recover", beside("behind"), dir_, "--yes"}).Is(1, "running node"));
  node_ = Start(beside("stranger")).value();
  node_.reset();
  Spoil(dir_, ".segment", "logged");
  std::filesystem::create_directory(beside("wiped\x1b"));

  const auto before = Fingerprint(scratch_.path());
  EXPECT_TRUE(Ctl({"recover", dir_, beside("stranger"), "--yes"}).Is(1, "different clusters"));
  EXPECT_TRUE(Ctl({"recover", beside("behind"), backup_, "--yes"}).Is(1, "is a backup"));
  const Outcome plan = Ctl({"recover", beside("behind"), dir_, beside("wiped\x1b"), "--dry_run"});
  EXPECT_TRUE(plan.Is(0, "DAMAGED: what is left of it is used"));
  EXPECT_TRUE(plan.Is(0, "LEFT OUT: " + beside("wiped") + "\\x1b holds no log"));
  EXPECT_EQ(Fingerprint(scratch_.path()), before);

  const auto other = Fingerprint(dir_);
  const Outcome done = Ctl({"recover", beside("behind"), dir_, "--yes", "--json"});
  ASSERT_TRUE(done.Is(0));
  EXPECT_EQ(done.json()["sources"][1]["damaged"], true);
  EXPECT_EQ(Fingerprint(dir_), other);
  EXPECT_TRUE(Ctl({"verify", beside("behind")}).Is(0));
  node_ = Start(beside("behind")).value();
  EXPECT_EQ(Read(0), "saved,logged,later,latest");
}

TEST_F(CtlForceNewCluster, RestoreOnlyReadsTheBackupAndOverwritesNothing) {
  node_.reset();
  const auto before = Fingerprint(scratch_.path());
  EXPECT_TRUE(Ctl({"verify", backup_}).Is(0, "Node 1 began it at 2"));
  EXPECT_TRUE(Ctl({"dump", backup_}).Is(0, "checkpoint: 0-backup"));
  EXPECT_TRUE(Ctl({"restore", backup_, target_}).Is(7, "no terminal"));
  EXPECT_TRUE(Ctl({"restore", backup_, target_, "--dry_run"}).Is(0, "Writes made after 2"));
  EXPECT_TRUE(Ctl({"restore", backup_, dir_, "--dry_run"}).Is(1, "new or empty directory"));
  EXPECT_TRUE(Ctl({"restore", dir_, target_, "--yes"}).Is(1, "is no backup"));
  EXPECT_EQ(Fingerprint(scratch_.path()), before);

  const auto backup = Fingerprint(backup_);
  ASSERT_TRUE(Ctl({"restore", backup_, target_, "--yes", "--id=5", "--cluster_name=copy"})
                  .Is(0, "synodctl members add"));
  EXPECT_EQ(Fingerprint(backup_), backup);
  WriteFile(target_ + "/synod.restoring", "");
  EXPECT_TRUE(Ctl({"verify", target_}).Is(6, "has not finished"));
  std::filesystem::remove(target_ + "/synod.restoring");
  EXPECT_TRUE(Ctl({"verify", target_}).Is(0, "node 5 of the cluster \"copy\""));
  node_ = Start(target_, 5, "copy").value();
  EXPECT_EQ(Read(0), "saved,logged,");
}

TEST_F(CtlForceNewCluster, ABackupThatLacksAGroupIsNoSuccess) {
  // Release 1.0 lists only its node's groups in the summary. Here the cluster had one more.
  const auto files = NewPosixFileSystem();
  Remains summary = ReadBackupSummary(*files, backup_).value();
  summary.group_count = 3;
  ASSERT_TRUE(WriteBackupSummary(*files, backup_, summary).ok());

  EXPECT_TRUE(Ctl({"verify", backup_}).Is(6, "INCOMPLETE: the backup lacks 1 of 3 fixed groups"));
  EXPECT_EQ(Ctl({"verify", backup_, "--json"}).json()["missing_groups"], Json{"2"});
  const Outcome plan = Ctl({"restore", backup_, target_, "--dry_run"});
  EXPECT_THAT(plan.out, testing::ContainsRegex("\n  2 [- 0]* STALE OR EMPTY"));
  EXPECT_TRUE(plan.Is(6, "1 group of which node 1 was no member"));
  const Outcome done = Ctl({"restore", backup_, target_, "--yes", "--json"});
  EXPECT_TRUE(done.Is(6, "INCOMPLETE: the data of 1 of 3 groups is missing"));
  EXPECT_EQ(done.json()["done"], true);
  EXPECT_EQ(done.json()["missing_groups"], Json{"2"});
}

TEST_F(CtlForceNewCluster, ADamagedOrUnfinishedBackupFails) {
  const std::string file = Spoil(backup_, ".data", "saved");
  EXPECT_TRUE(Ctl({"verify", backup_}).Is(6, file));
  EXPECT_TRUE(Ctl({"restore", backup_, target_, "--yes"}).Is(6, "damaged"));
  Spoil(backup_, ".data", "raved");
  EXPECT_TRUE(Ctl({"restore", backup_, target_, "--yes"}).Is(0)) << "a failure blocks the next try";

  const std::string newer = scratch_.path() / "newer";
  ASSERT_TRUE(node_->Backup(newer).ok());
  WriteFile(backup_ + "/synod.backup", ReadFile(newer + "/synod.backup"));
  EXPECT_TRUE(Ctl({"verify", backup_}).Is(6, "group 0 should end at instance"));
  Spoil(backup_, ".backup", "synod");
  EXPECT_TRUE(Ctl({"verify", backup_}).Is(6, "synod.backup is damaged"));
  std::filesystem::remove(backup_ + "/synod.backup");
  EXPECT_TRUE(Ctl({"verify", backup_}).Is(6, "unfinished"));
}

}  // namespace
}  // namespace synod::test
