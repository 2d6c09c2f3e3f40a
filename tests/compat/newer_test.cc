// What a later release may have stored is never taken for damage.
#include <map>

#include "base/text.h"
#include "compat/fixture.h"
#include "group/format/batch.h"
#include "group/format/membership_format.h"
#include "node/backup/force_new_cluster.h"
#include "node/backup/offline_log.h"
#include "node/datadir/group_records.h"
#include "node/wire/wire.h"
#include "storage/custom/custom_format.h"

namespace synod::compat {
namespace {

using ::testing::HasSubstr;

// The manifest and the backup's summary: a magic number, a checksum, and then the version.
void RaiseVersion(const std::string& path) {
  std::string bytes = ReadFile(path);
  bytes[16] = 99;
  WriteFile(path, Text(bytes.substr(0, 8), RawBytes(Hash(bytes.substr(16))), bytes.substr(16)));
}

Value NewerCheckpointManifest(std::string bytes) {
  bytes[8] = 99;
  return Value(std::move(bytes));
}

// Node 1 votes, and node 2 has the role 99.
std::string NewerMembership() {
  return EncodeMembership(
             {.version = 9, .voters = {NodeId{1}}, .seats = {{NodeId{1}, DirectoryId{1}}}}) +
         "\x02\x63";
}

class NewerData : public ::testing::Test {
 protected:
  void WithLog(const std::function<void(Log&)>& use) {
    OfflineLog log(data_, *files_, LevelDbOpener());
    Must(log.Open());
    use(log.log());
    Must(log.Close());
  }

  void Store(const Record& record) {
    WithLog([&](Log& log) { Must(log.Store({record})); });
  }

  // A start may add an empty segment and count itself, so these are what it must leave alone.
  std::map<std::string, std::string> Contents() const {
    std::map<std::string, std::string> contents;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(data_)) {
      const std::string path = entry.path();
      if (path.ends_with(".segment") || path.find("/checkpoints/") != std::string::npos) {
        contents[path] = entry.is_directory() ? "" : Text(Hash(ReadFile(path)));
      }
    }
    return contents;
  }

  void ExpectRefusal(const std::string& reason) {
    const auto before = Contents();
    const Status status = PNode::Start(fixture_.options).status();
    EXPECT_EQ(status.code(), StatusCode::kUnsupported) << fixture_.transcript->text();
    EXPECT_THAT(status.message(), HasSubstr(reason));
    EXPECT_FALSE(std::filesystem::exists(data_ + "/damaged-1"));
    EXPECT_THAT(Contents(), ::testing::IsSupersetOf(before));
  }

  // Makes `batch` the next chosen value of group 1.
  void ExpectGroupStops(const std::string& batch) {
    WithLog([&](Log& log) {
      const auto groups = Must(RecoverGroups(log, 2, *files_, data_ + "/checkpoints"));
      Output output;
      output.mark = groups[1].protocol.chosen.Next(Value(batch));
      output.votes = {{output.mark->instance, Ballot{}, Value(batch)}};
      std::vector<Record> records;
      TakeRecords(GroupId{1}, output, records);
      Must(log.Store(std::move(records)));
    });
    const auto node = Must(PNode::Start(fixture_.options));
    const Status status = node->Propose(GroupId{1}, kInMemory, "new").status();
    EXPECT_EQ(status.code(), StatusCode::kGroupStopped);
    EXPECT_THAT(status.message(), HasSubstr("later release"));
    Must(node->Propose(GroupId{0}, kInMemory, "new"));
    Must(node->Stop());
    EXPECT_THAT(fixture_.transcript->text(), ::testing::Not(HasSubstr("damage")));
  }

  Fixture fixture_{"1.0", "closed"};
  const std::string data_ = fixture_.options.data_dir;
  const std::unique_ptr<FileSystem> files_ = NewPosixFileSystem();
};

// Shows that the other tests would notice.
TEST_F(NewerData, UnlikeDamageWithWhichANodeStartsAndWaitsForPeers) {
  WriteFile(data_ + "/synod.manifest", "damaged");
  const auto node = Must(PNode::Start(fixture_.options));
  EXPECT_EQ(Must(node->GetNodeStatus()).directory.code(), StatusCode::kCorruption);
}

TEST_F(NewerData, AManifestFailsTheStart) {
  RaiseVersion(data_ + "/synod.manifest");
  const std::string manifest = ReadFile(data_ + "/synod.manifest");
  ExpectRefusal("format version 99");
  EXPECT_EQ(ReadFile(data_ + "/synod.manifest"), manifest);
}

TEST_F(NewerData, AManifestIsNotReplacedByItsOlderCopy) {
  Must(Must(PNode::Start(fixture_.options))->Stop());
  ASSERT_TRUE(std::filesystem::exists(data_ + "/synod.manifest.copy"));
  RaiseVersion(data_ + "/synod.manifest");
  ExpectRefusal("format version 99");
}

TEST_F(NewerData, AKindOfRecordFailsTheStart) {
  {
    OfflineLog log(data_, *files_, LevelDbOpener());
    Must(log.Open());
    // It is synced before the index refuses it.
    ASSERT_EQ(log.log().Store({{RecordKind{99}, GroupId{0}, 1, "new"}}).code(),
              StatusCode::kUnsupported);
  }
  ExpectRefusal("unknown kind 99");
}

TEST_F(NewerData, AnIdentityFailsTheStart) {
  Store({RecordKind::kState, GroupId{-1}, 1, "\x08\x63"});
  ExpectRefusal("format 99");
}

TEST_F(NewerData, AnIdentityInAnotherEncodingFailsTheStart) {
  Store({RecordKind::kState, GroupId{-1}, 1, "\xff"});
  ExpectRefusal("later release");
}

TEST_F(NewerData, ALineageInAnotherEncodingFailsTheStart) {
  Store({RecordKind::kState, GroupId{-1}, 2, "\xff"});
  ExpectRefusal("later release");
}

TEST_F(NewerData, AMembershipFailsTheStart) {
  Store({RecordKind::kState, GroupId{1}, 4, NewerMembership()});
  ExpectRefusal("later release");
}

TEST_F(NewerData, ALongerPromiseFailsTheStart) {
  Store({RecordKind::kState, GroupId{1}, 1, "\x01\x02\x03\x04\x05"});
  ExpectRefusal("later release");
}

TEST_F(NewerData, AnUnknownStateIsIgnoredAndKept) {
  Store({RecordKind::kState, GroupId{1}, 99, "new"});
  EXPECT_EQ(DescribeStates(*Must(PNode::Start(fixture_.options))),
            ReadFile(fixture_.home + "/states.txt"));
  WithLog([](Log& log) { EXPECT_EQ(Must(log.LoadState(GroupId{1}, 99)), "new"); });
}

TEST_F(NewerData, ACheckpointFailsTheStart) {
  WithLog([&](Log& log) {
    const auto groups = Must(RecoverGroups(log, 2, *files_, data_ + "/checkpoints"));
    CheckpointRecord record = groups[0].checkpoint.record;
    const std::string path = Text(data_, "/checkpoints/", record.name, "/manifest");
    const Value newer = NewerCheckpointManifest(ReadFile(path));
    WriteFile(path, std::string(newer.view()));
    record.digest = newer.digest();
    Must(log.Store({CheckpointAsRecord(GroupId{0}, record)}));
  });
  ExpectRefusal("format 99");
}

TEST_F(NewerData, AnIndexIsRebuilt) {
  {
    const auto store = Must(LevelDbOpener()(data_ + "/index"));
    std::string identity = Must(store->Get("i")).value();
    identity[0] = 99;
    Must(store->Write({{"i", identity}}));
  }
  EXPECT_EQ(DescribeStates(*Must(PNode::Start(fixture_.options))),
            ReadFile(fixture_.home + "/states.txt"));
  EXPECT_THAT(fixture_.transcript->text(), HasSubstr("another log or format"));
}

TEST_F(NewerData, AKindOfBatchStopsItsGroup) {
  ExpectGroupStops('\x63' + StartBatch({}).substr(1));
}

TEST_F(NewerData, AChangeOfMembersStopsItsGroup) {
  ExpectGroupStops('\x03' + StartBatch({}).substr(1) + NewerMembership());
}

// Offers its checkpoints as a later release might.
class NewerSender final : public Transport {
 public:
  explicit NewerSender(std::unique_ptr<Transport> inner) : inner_(std::move(inner)) {}

  void Start(Receiver receiver) override { inner_->Start(std::move(receiver)); }
  void SetAddress(NodeId peer, std::string address) override {
    inner_->SetAddress(peer, std::move(address));
  }
  std::size_t Backlog(NodeId to) const override { return inner_->Backlog(to); }
  void Stop() override { inner_->Stop(); }
  bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) override {
    std::string frame;
    for (const Bytes& piece : pieces) frame += piece.view();
    Envelope envelope = DecodeFrame(Bytes(std::move(frame))).value_or(Envelope{});
    for (Envelope::Item& item : envelope.items) {
      auto* offer = std::get_if<CheckpointOffer>(&item.message);
      if (offer == nullptr || offer->state != CheckpointOffer::kReady) continue;
      offer->manifest = NewerCheckpointManifest(std::string(offer->manifest.view()));
    }
    return inner_->Send(to, lane, EncodeFrame(envelope));
  }

 private:
  std::unique_ptr<Transport> inner_;
};

TEST_F(NewerData, ACheckpointFromAPeerIsDeclined) {
  fixture_.options.transport = [&](const TransportOptions& options) {
    return std::make_unique<NewerSender>(Must(fixture_.network.NewTransport(options)));
  };
  Options joining = DiaryOptions(NodeId{2}, fixture_.home + "/three", fixture_.network);
  joining.node_id = NodeId{3};
  joining.members[1] = {NodeId{3}, "three"};
  joining.logger = fixture_.transcript;
  const auto one = Must(PNode::Start(fixture_.options));
  const auto three = Must(PNode::Start(joining));
  one->ChangeMembersAsync(GroupId{0}, MemberChange::AddObserver(NodeId{3}), nullptr);
  ASSERT_TRUE(fixture_.transcript->Await("the checkpoint has format 99"))
      << fixture_.transcript->text();
  EXPECT_EQ(Must(three->GetGroupStatus(GroupId{0})).executed_instance, 0);
  EXPECT_THAT(fixture_.transcript->text(), ::testing::Not(HasSubstr("damage")));
}

TEST(NewerBackup, IsNotRestored) {
  const Fixture fixture("1.0", "backup");
  RaiseVersion(fixture.home + "/backup/synod.backup");
  const Status status =
      ForceNewClusterFromBackup(fixture.home + "/backup", fixture.options.data_dir, NodeId{1})
          .status();
  EXPECT_EQ(status.code(), StatusCode::kUnsupported);
  EXPECT_THAT(status.message(), HasSubstr("format 99"));
  EXPECT_FALSE(std::filesystem::exists(fixture.options.data_dir));
}

TEST(NewerCustomStorage, IsUnsupported) {
  const LogRecord head = storage::Pack(0, {RecordKind::kState, storage::kHeadGroup,
                                           storage::kHeadKey, Text(RawBytes(std::uint32_t{99}))});
  EXPECT_EQ(storage::UnpackHead(head.value, "it").status().code(), StatusCode::kUnsupported);
}

}  // namespace
}  // namespace synod::compat
