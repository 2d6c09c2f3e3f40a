// Merging several survivors, on logs that are written by hand.
#include "group/format/membership_format.h"
#include "node/backup/offline_log.h"
#include "node/datadir/recovery.h"
#include "node/rescue.h"
#include "storage/damage.h"
#include "support/map_index_store.h"

namespace synod::test {
namespace {

using Texts = std::vector<std::string>;

Mark MarkAfter(const Texts& values) {
  Mark mark;
  for (const std::string& value : values) mark = mark.Next(Value(value));
  return mark;
}

Membership SeatsOf(const std::vector<int>& voters, std::uint64_t version, InstanceId since = 0) {
  Membership members{.version = version, .voters = Nodes(voters), .since = since};
  for (const int id : voters) members.seats[NodeId{id}] = DirectoryId{id};
  if (version > 1) members.decided = {version - 1, 1, kOne, 1};
  return members;
}

// Writes the data directory of one of three founders. Each call is one write.
class HandMadeLog {
 public:
  HandMadeLog(SimFileSystem& disk, const std::string& directory, int node,
              const Roster& roster = SeatsOf({1, 2, 3}, 1).seats, int directory_id = 0)
      : disk_(disk), directory_(directory), log_(directory, disk, MapIndexOpener(disk)) {
    Must(log_.Open());
    Must(log_.Store({IdentityRecord({.cluster_name = "synod",
                                     .node = NodeId{node},
                                     .directory = DirectoryId{directory_id ? directory_id : node},
                                     .group_count = 1,
                                     .start_count = 1,
                                     .roster = roster})}));
  }
  ~HandMadeLog() { EXPECT_TRUE(log_.Close().ok()); }

  HandMadeLog& Accept(std::uint64_t round, const Texts& values, std::uint64_t version = 1) {
    Output output;
    for (const std::string& value : values) {
      values_.push_back(value);
      output.votes.push_back({values_.size(), {version, round, kOne, 1}, Value(value)});
    }
    return Store(std::move(output));
  }

  HandMadeLog& Choose(const Texts& values) {
    Output output;
    output.mark = MarkAfter(Accept(1, values).values_);
    return Store(std::move(output));
  }

  HandMadeLog& Adopt(const Membership& members) {
    Output output;
    output.membership = members;
    return Store(std::move(output));
  }

  // The later calls are about this group.
  HandMadeLog& Create(GroupId group, const Membership& members) {
    group_ = group;
    values_.clear();
    Must(log_.Store({ArrivalRecord(++arrivals_, group)}));
    return Adopt(members);
  }

  // Of all values so far, which are then trimmed. Unless `saved`, it lacks the machine's data.
  HandMadeLog& TakeCheckpoint(bool saved = true) {
    const std::string data = "the state";
    ApplyState apply_state;
    apply_state.mark = MarkAfter(values_);
    const CheckpointManifest manifest{group_,
                                      kBlockBytes,
                                      {apply_state},
                                      {{kStored, {{values_.size(), 0}, !saved, saved}}},
                                      {{data.size(), {Hash(data)}}}};
    const Checkpoint checkpoint(CheckpointDirectory(directory_), "0-1-1", manifest,
                                EncodeManifest(manifest));
    Must(disk_.CreateDirectories(checkpoint.directory()));
    disk_.SetContents(CheckpointFilePath(checkpoint.directory(), 0), data);
    Must(checkpoint.Seal(disk_));
    Must(log_.Store({CheckpointAsRecord(group_, {"0-1-1", checkpoint.encoded().digest()}),
                     {RecordKind::kTrim, group_, values_.size(), {}}}));
    return *this;
  }

 private:
  HandMadeLog& Store(Output output) {
    std::vector<Record> records;
    TakeRecords(group_, output, records);
    Must(log_.Store(std::move(records)));
    return *this;
  }

  SimFileSystem& disk_;
  const std::string directory_;
  OfflineLog log_;
  GroupId group_;
  Texts values_;
  std::uint64_t arrivals_ = 0;
};

class MergeTest : public testing::Test {
 protected:
  using Files = std::map<std::string, std::string>;

  // In the directory "/NODE".
  HandMadeLog Node(int node) { return {*disk_, Text("/", node), node}; }

  static std::string ChangeTo(std::uint64_t version) {
    return EncodeChangeRecord({}, SeatsOf({1, 2, 3}, version));
  }

  ForceNewClusterOptions With(const Texts& others) const {
    return {.other_survivors = others, .files = disk_.get(), .open_index = MapIndexOpener(*disk_)};
  }

  Files FilesBelow(const std::string& path) const {
    const Result<Texts> names = disk_->List(path);
    if (!names.ok()) return {{path, disk_->Contents(path)}};
    Files files;
    for (const std::string& name : names.value()) files.merge(FilesBelow(Text(path, "/", name)));
    return files;
  }

  // Flips a bit of `text`, which must be in a segment or a checkpoint's data below `directory`.
  void Spoil(const std::string& directory, const std::string& text) {
    for (auto [path, bytes] : FilesBelow(directory)) {
      const std::size_t at = bytes.find(text);
      if (at == std::string::npos || !(path.ends_with(".segment") || path.ends_with(".data"))) {
        continue;
      }
      bytes[at] ^= 1;
      return disk_->SetContents(path, bytes);
    }
    FAIL() << "no file holds " << text;
  }

  // What a start finds of a group: its voters, "[N]" for a checkpoint, and the later values.
  std::string Found(const std::string& directory, GroupId id = kGroup) const {
    OfflineLog log(directory, *disk_, MapIndexOpener(*disk_));
    Must(log.Open());
    const auto groups = Must(RecoverGroups(log.log(), 1, *disk_, CheckpointDirectory(directory)));
    const auto group = std::ranges::find(groups, id, &StoredGroup::id);
    if (group == groups.end()) return "unknown";
    if (group->membership.destroyed()) return "destroyed";
    const Membership founders = FoundersOf(Must(LoadIdentity(log.log(), directory)).value());
    std::string found = Join((group->membership.version ? group->membership : founders).voters);
    found += ":";
    Mark mark;
    if (const auto& checkpoint = group->checkpoint.checkpoint) {
      EXPECT_EQ(Must(checkpoint->ReadBlock(*disk_, 0)).view(), "the state");
      mark = checkpoint->apply_state().mark;
      found += Text(" [", mark.instance, "]");
    }
    for (const Record& entry : Must(log.log().LoadEntries({id, mark.instance + 1, 99, 1 << 20}))) {
      found += Text(" ", entry.value.size() > 16 ? "change" : entry.value.view());
      if (mark.instance < group->protocol.chosen.instance) mark = mark.Next(entry.value);
    }
    EXPECT_EQ(mark, group->protocol.chosen);
    Must(log.Close());
    return found;
  }

  std::string Merged(const std::string& first, const Texts& others) {
    Must(ForceNewClusterFromSurvivor(first, With(others)));
    return Found(first);
  }

  // Neither the plan nor the recovery may succeed, or change a byte.
  Status Refusal(const std::string& first, const Texts& others) {
    const Files before = FilesBelow("");
    EXPECT_FALSE(InspectSurvivor(first, With(others)).ok());
    Status status = ForceNewClusterFromSurvivor(first, With(others)).status();
    EXPECT_TRUE(FilesBelow("") == before);
    return status;
  }

  std::unique_ptr<SimFileSystem> disk_ = std::make_unique<SimFileSystem>(1);
};

TEST_F(MergeTest, TheLongestChosenPrefixComesFirstAndThenTheHighestBallots) {
  Node(1).Choose({"a"}).Accept(2, {"old", "old", "old", "e"});
  Node(2).Choose({"a", "b"}).Accept(3, {"low"});
  Node(3).Accept(4, {"a", "b", "c", "d"});
  const Files others = FilesBelow("/2");
  EXPECT_THAT(Must(InspectSurvivor("/1", With({"/2", "/3"}))).groups,
              testing::ElementsAre(testing::FieldsAre(kGroup, HasMembers({1, 2, 3}), true, 2, 5)));
  EXPECT_EQ(Merged("/1", {"/2", "/3"}), "1: a b c d e");
  EXPECT_TRUE(FilesBelow("/2") == others);
}

TEST_F(MergeTest, ASkipBeyondTheKeptLogIsDroppedSinceItsPositionMayBeUsedAgain) {
  Membership members = SeatsOf({1, 2, 3}, 3, /*since=*/5);
  members.skipped = {{4, 0}, {2, 0}};
  for (const int node : {1, 2, 3}) {
    // The second group is whole, and gives the survivors something to found a cluster on.
    Node(node).Choose({"a", "b"}).Adopt(members).Create(GroupId{7}, SeatsOf({1, 2, 3}, 1));
  }
  for (const auto& [first, others] : {std::pair("/1", Texts{}), {"/2", {"/3"}}}) {
    Must(ForceNewClusterFromSurvivor(first, With(others)));
    OfflineLog log(first, *disk_, MapIndexOpener(*disk_));
    Must(log.Open());
    const auto groups = Must(RecoverGroups(log.log(), 1, *disk_, CheckpointDirectory(first)));
    EXPECT_THAT(groups.at(0).membership.skipped, testing::ElementsAre(Position{2, 0}));
    Must(log.Close());
  }
}

TEST_F(MergeTest, EachValueComesFromWhereItIsUndamaged) {
  Node(1).Choose({"first", "second", "third"});
  Node(2).Choose({"first", "second"});
  Spoil("/1", "first");
  Spoil("/2", "second");
  EXPECT_EQ(Merged("/1", {"/2"}), "1: first second third");
}

TEST_F(MergeTest, TheChecksumFindsADamagedValueAmongTheVotes) {
  Node(1).Choose({"right", "b"});
  Node(2).Accept(3, {"wrong"});
  Node(3).Accept(2, {"right", "stale"});
  Spoil("/1", "right");
  EXPECT_THAT(Refusal("/1", {"/2"}), FailsWith(StatusCode::kCorruption, "through instance 2"));
  EXPECT_EQ(Must(InspectSurvivor("/2", With({"/1"}))).groups.at(0).kept_instance, 0);
  EXPECT_EQ(Merged("/1", {"/2", "/3"}), "1: right b");
}

TEST_F(MergeTest, OnlyADirectoryThatStaysMayHoldChosenValuesThatAreDropped) {
  Node(1).Choose({"a", "b", "spoiled", "d"});
  Node(2).Choose({"a"});
  Spoil("/1", "spoiled");
  EXPECT_THAT(Refusal("/1", {}), FailsWith(StatusCode::kCorruption, "follows instance 2"));
  EXPECT_THAT(Refusal("/1", {"/2"}), FailsWith(StatusCode::kCorruption, "another directory first"));
  EXPECT_THAT(Must(InspectSurvivor("/2", With({"/1"}))).cut_short, testing::ElementsAre(kGroup));
  EXPECT_EQ(Merged("/2", {"/1"}), "2: a b");
}

TEST_F(MergeTest, ALostVoteIsNoValue) {
  Node(1).Choose({"a"}).Accept(2, {"b", "spoiled"});
  Spoil("/1", "spoiled");
  EXPECT_THAT(Must(InspectSurvivor("/1", With({}))).cut_short, testing::ElementsAre(kGroup));
  EXPECT_EQ(Merged("/1", {}), "1: a b");
}

TEST_F(MergeTest, NoVoteOfAVersionCountsAfterItsChange) {
  Node(1).Choose({"a"}).Accept(1, {"old", "old", "old"});
  Node(2).Choose({"a"}).Accept(2, {ChangeTo(2)});
  Node(3).Choose({"a", ChangeTo(2)}).Adopt(SeatsOf({1, 2, 3}, 2, 2)).Accept(1, {"new"}, 2);
  const auto kept = [&](const Texts& others) {
    const Remains remains = Must(InspectSurvivor("/1", With(others)));
    EXPECT_THAT(remains.cut_short, testing::IsEmpty());
    return remains.groups.at(0).kept_instance;
  };
  EXPECT_EQ(kept({}), 4);
  EXPECT_EQ(kept({"/2"}), 2);
  EXPECT_EQ(Merged("/1", {"/2", "/3"}), "1: a change new");
  EXPECT_EQ(Must(InspectSurvivor("/1", With({}))).groups.at(0).members.version, 3);
}

TEST_F(MergeTest, TheNewsOfAChangeRulesOutOtherVotesInItsPlace) {
  Node(1).Choose({"a"}).Accept(1, {"b", "old", "old"});
  Node(2).Choose({"a"}).Adopt(SeatsOf({1, 2}, 2, 3));
  Node(3).Choose({"a"}).Accept(1, {"b", ChangeTo(2)});
  EXPECT_THAT(Refusal("/1", {"/2"}), FailsWith(StatusCode::kNotMember, "no group"));
  EXPECT_EQ(Merged("/1", {"/2", "/3"}), "1: a b change");
}

TEST_F(MergeTest, ConflictingChosenValuesAreRefused) {
  Node(1).Choose({"a", "b", "c"});
  Node(2).Choose({"a", "B"});
  Node(3).Choose({"a", "b", "C"});
  HandMadeLog(*disk_, "/trimmed", 2).Choose({"a", "B"}).TakeCheckpoint();
  for (const std::string other : {"/2", "/3", "/trimmed"}) {
    EXPECT_THAT(Refusal("/1", {other}),
                FailsWith(StatusCode::kCorruption, "/1 and " + other + " hold different chosen"));
    EXPECT_THAT(Refusal(other, {"/1"}), FailsWith(StatusCode::kCorruption, "different chosen"));
  }
}

TEST_F(MergeTest, AnotherClusterIsRefusedUnlessItsLogWasFoundSetAside) {
  HandMadeLog(*disk_, "/1", 1, SeatsOf({1, 2}, 1).seats).Choose({"x", "y"});
  Node(2).Choose({"a"});
  EXPECT_THAT(Refusal("/1", {"/2"}), FailsWith(StatusCode::kForeignDirectory, ", and /2 to the"));
  Must(SetAside(*disk_, "/1", {kCheckpointsName}, "a test"));
  Node(1);
  EXPECT_THAT(Must(InspectSurvivor("/1", With({"/2"}))).sources.at(2).left_out,
              FailsWith(StatusCode::kForeignDirectory, "another cluster"));
  EXPECT_EQ(Merged("/1", {"/2"}), "1: a");
}

TEST_F(MergeTest, LogsThatWereSetAsideAreFoundAndNeedLittleOfTheirManifests) {
  Node(1).Choose({"a", "b"}).TakeCheckpoint(/*saved=*/false).Choose({"c"});
  Node(2).Choose({"a", "b"}).Accept(1, {"c", "d"});
  for (const auto& [node, byte] : {std::pair(1, 10), std::pair(2, 23)}) {
    const std::string directory = Text("/", node);
    std::string manifest = disk_->Contents(directory + "/synod.manifest");
    manifest[byte] ^= 4;
    disk_->SetContents(directory + "/synod.manifest", manifest);
    Must(disk_->Remove(directory + "/synod.manifest.copy"));
    Must(SetAside(*disk_, directory, {kCheckpointsName}, "a test"));
    HandMadeLog(*disk_, directory, node, {}, 9);
  }
  const Files set_aside = FilesBelow("/1/damaged-1");
  EXPECT_EQ(Merged("/1", {"/2"}), "1: [2] c d");
  EXPECT_TRUE(FilesBelow("/1/damaged-1") == set_aside);
}

TEST_F(MergeTest, ADirectoryWithANewIdCountsUnlessItIsEmpty) {
  const Roster founders = SeatsOf({1, 2, 3}, 1).seats;
  HandMadeLog(*disk_, "/1", 1, founders, 9).Choose({"a"});
  {
    const HandMadeLog empty(*disk_, "/2", 2, founders, 9);
  }
  EXPECT_THAT(Refusal("/2", {}), FailsWith(StatusCode::kNotMember, "no group"));
  EXPECT_EQ(Merged("/2", {"/1"}), "2: a");
  EXPECT_EQ(Merged("/1", {}), "1: a");
}

TEST_F(MergeTest, ALogThatCannotBeReadIsLeftOutUnlessItIsTheFirst) {
  Node(1).Choose({"a"});
  Node(2).Choose({"a", "b"});
  Node(3).Choose({"a", "b", "c"});
  for (const char* name : {"/3/synod.manifest", "/3/synod.manifest.copy"}) {
    disk_->SetContents(name, std::string(64, 'x'));
  }
  EXPECT_THAT(Refusal("/3", {"/1"}), FailsWith(StatusCode::kCorruption, "another directory first"));
  EXPECT_THAT(Refusal("/1", {"/typo"}), FailsWith(StatusCode::kNotFound, "typo"));
  EXPECT_THAT(Refusal("/1", {"/1"}), FailsWith(StatusCode::kDirectoryLocked, "named twice"));
  EXPECT_THAT(Must(InspectSurvivor("/1", With({"/3", "/2"}))).sources.at(1).left_out,
              FailsWith(StatusCode::kCorruption, "/3/synod.manifest is damaged"));
  EXPECT_EQ(Merged("/1", {"/3", "/2"}), "1: a b");
}

TEST_F(MergeTest, CreatedGroupsAreKeptUnlessAnySurvivorSawThemDestroyed) {
  const auto created = [](int number) { return GroupId{kFirstCreatedGroup.value() + number}; };
  const Membership members = SeatsOf({1, 2}, 1);
  const Membership none = SeatsOf({}, 2, 2);
  Node(1).Create(created(1), members).Choose({"a"}).Create(created(2), none);
  Node(2)
      .Create(created(2), members)
      .Create(created(1), none)
      .Create(created(3), members)
      .Choose({"b"});
  Must(ForceNewClusterFromSurvivor("/1", With({"/2"})));
  EXPECT_EQ(Found("/1", created(1)), "destroyed");
  EXPECT_EQ(Found("/1", created(2)), "destroyed");
  EXPECT_EQ(Found("/1", created(3)), "1: b");
}

TEST_F(MergeTest, ADamagedCheckpointGivesWayToAnOlderOne) {
  Node(1).Choose({"a", "b"}).TakeCheckpoint().Choose({"c"});
  Node(2).Choose({"a"}).TakeCheckpoint().Choose({"b"});
  Node(3).Choose({"a", "b"}).TakeCheckpoint();
  Spoil("/1", "the state");
  Must(disk_->Remove("/3/checkpoints/0-1-1/manifest"));
  EXPECT_THAT(Refusal("/1", {"/3"}), FailsWith(StatusCode::kCorruption, "0.data is damaged"));
  EXPECT_THAT(Refusal("/3", {}), FailsWith(StatusCode::kCorruption, "damaged or missing"));
  EXPECT_EQ(Merged("/1", {"/3", "/2"}), "1: [1] b c");
}

TEST_F(MergeTest, ACheckpointWithoutTheMachinesDataServesOnlyWhereTheyHaveComeAsFar) {
  Node(1).Choose({"a"});
  Node(2).Choose({"a", "b"}).TakeCheckpoint(/*saved=*/false).Choose({"c"});
  Node(3).Choose({"a", "b", "c"}).TakeCheckpoint(/*saved=*/false).Choose({"d"});
  HandMadeLog(*disk_, "/untrimmed", 1).Choose({"a", "b"});
  EXPECT_THAT(Refusal("/1", {"/2"}), FailsWith(StatusCode::kInvalidArgument, "Name /2 first"));
  EXPECT_EQ(Merged("/untrimmed", {"/2", "/3"}), "1: a b c d");
  Spoil("/3", "the state");
  EXPECT_EQ(Merged("/3", {"/2"}), "3: [2] c d");
}

class MergeFaultTest : public MergeTest {
 protected:
  static constexpr const char* kOld = "1, 2, 3: [1] b old old old";
  static constexpr const char* kNew = "1: [3] d change";

  MergeFaultTest() {
    Node(1).Choose({"a"}).TakeCheckpoint().Choose({"b"}).Accept(1, {"old", "old", "old"});
    Node(2).Choose({"a", "b", "c"}).TakeCheckpoint().Accept(2, {"d", ChangeTo(2)});
    whole_ = std::move(disk_);
  }

  void Reset(int seed) { disk_ = whole_->Copy(SimFileSystem::CopyKind::kImage, seed); }

  std::unique_ptr<SimFileSystem> whole_;
};

TEST_F(MergeFaultTest, APowerCutLeavesTheFirstDirectoryWhollyOldOrWhollyNew) {
  std::map<std::string, int> outcomes;
  bool done = false;
  for (int attempt = 0; !done; ++attempt) {
    ASSERT_LT(attempt, 2000);
    SCOPED_TRACE(attempt);
    Reset(attempt);
    const Files other = FilesBelow("/2");
    disk_->CutPowerAfter(attempt / 4);
    const bool succeeded = ForceNewClusterFromSurvivor("/1", With({"/2"})).ok();
    done = succeeded && disk_->powered();
    disk_->PowerCut();
    EXPECT_TRUE(FilesBelow("/2") == other);

    // Next comes a start, or the same command again.
    std::unique_ptr<SimFileSystem> again = disk_->Copy(SimFileSystem::CopyKind::kImage, 1);
    const std::string found = Found("/1");
    ++outcomes[found];
    if (found == kNew) continue;
    EXPECT_FALSE(succeeded);
    disk_ = std::move(again);
    EXPECT_EQ(Merged("/1", {"/2"}), kNew);
  }
  EXPECT_THAT(outcomes, testing::UnorderedElementsAre(testing::Pair(kOld, testing::Gt(40)),
                                                      testing::Pair(kNew, testing::Gt(4))));
}

TEST_F(MergeFaultTest, AFullDiskLeavesItOldAndGetsItsSpaceBack) {
  int failures = 0;
  for (std::uint64_t room = 0;; room += kBlockBytes, ++failures) {
    ASSERT_LT(failures, 500);
    Reset(1);
    const std::uint64_t used = disk_->UsedBytes();
    disk_->SetCapacity(used + room);
    const Status status = ForceNewClusterFromSurvivor("/1", With({"/2"})).status();
    disk_->SetCapacity(SimFileSystem::kUnlimited);
    if (status.ok()) break;
    EXPECT_THAT(status, FailsWith(StatusCode::kNoSpace, ""));
    EXPECT_LE(disk_->UsedBytes(), used);
    EXPECT_EQ(Found("/1"), kOld);
  }
  EXPECT_GT(failures, 2);
  EXPECT_EQ(Found("/1"), kNew);
}

}  // namespace
}  // namespace synod::test
