// The bytes that a node stores and sends.
#include <gmock/gmock.h>

#include "base/trim.h"
#include "group/format/batch.h"
#include "group/format/checkpoint_reader.h"
#include "group/format/membership_format.h"
#include "node/datadir/group_records.h"
#include "node/datadir/lineage.h"
#include "node/wire/packed.h"
#include "node/wire/wire.h"
#include "support/encode_entry.h"

namespace synod {
namespace {

using std::string_literals::operator""s;

constexpr Ballot kBallot{1, 300, NodeId{2}, 7};
constexpr Mark kMark{5, 0x0102030405060708};
constexpr WallTime kTime{std::chrono::nanoseconds(0x0a0b)};

TEST(StoredFormat, BatchesAreFixed) {
  EXPECT_EQ(EncodeTermRecord(kTime, kBallot), "\x02\x0b\x0a\0\0\0\0\0\0\x01\xac\x02\x02\x07"s);

  const std::string entries =
      EncodeEntry({Smid{9}, {}, "hi"}) + EncodeEntry({Smid{1}, Term{4}, ""});
  std::string bytes = StartBatch(kTime);
  PutRunHeader(bytes, {NodeId{3}, DirectoryId{0x0d0e}, 2, 10, 11, 2}, entries.size());
  bytes += entries;
  EXPECT_EQ(bytes,
            "\x01\x0b\x0a\0\0\0\0\0\0\x03\x0e\x0d\0\0\0\0\0\0"
            "\x02\x0a\x0b\x02\x07\x09\x04hi\x01\x01\x04"s);

  const Batch batch = ParseBatch(bytes).value_or(Batch{});
  EXPECT_EQ(batch.time, kTime);
  Decoder runs(batch.runs);
  const synod::Run run = TakeRun(runs);
  EXPECT_TRUE(runs.finished());
  EXPECT_EQ(run.directory, DirectoryId{0x0d0e});
  EXPECT_EQ(run.floor, 10);
  EXPECT_EQ(run.entries, entries);
  EXPECT_FALSE(ParseBatch(bytes.substr(0, bytes.size() - 1)));
  EXPECT_FALSE(ParseBatch("\x7f" + bytes.substr(1)));
}

TEST(StoredFormat, ARunNamesItsNodeAndARoutedOneItsStart) {
  const std::string rest = "\x0e\x0d\0\0\0\0\0\0\x02\x0a\x0b\0\0"s;
  EXPECT_TRUE(ParseRun("\0\x07\0\0\0\0\0\0\0\x03"s + rest));
  EXPECT_FALSE(ParseRun("\0\0\0\0\0\0\0\0\0\x03"s + rest));
  EXPECT_FALSE(ParseRun("\0\x07\0\0\0\0\0\0\0\0"s + rest));
  EXPECT_FALSE(ParseRun("\x80\0"s + rest));
}

// Node 1 observes, node 2 has just been removed, and node 300 votes.
Membership OneOfEachRole() {
  return {.version = 4,
          .voters = {NodeId{300}},
          .seats = {{NodeId{1}, DirectoryId{0x1112}}, {NodeId{300}, DirectoryId{0x2122}}},
          .former = {NodeId{2}},
          .cause = 0x3132,
          .since = 6,
          .decided = kBallot};
}

TEST(StoredFormat, MembershipsAreFixed) {
  const std::string head = "\x04\x32\x31\0\0\0\0\0\0\x06\x01\xac\x02\x02\x07"s;
  const std::string observer = "\x01\x02\x12\x11\0\0\0\0\0\0"s;
  const std::string former = "\x02\x03";
  const std::string voter = "\xac\x02\x01\x22\x21\0\0\0\0\0\0"s;
  const std::string bytes = head + observer + former + voter;
  EXPECT_EQ(EncodeMembership(OneOfEachRole()), bytes);
  EXPECT_EQ(EncodeMembership(DecodeMembership(bytes).value_or(Membership{})), bytes);
  EXPECT_EQ(EncodeChangeRecord(kTime, OneOfEachRole()), "\x03\x0b\x0a\0\0\0\0\0\0"s + bytes);
  EXPECT_TRUE(DecodeMembership(head + former).value_or(Membership{}).destroyed());

  EXPECT_FALSE(DecodeMembership(bytes.substr(0, bytes.size() - 1)));
  EXPECT_FALSE(DecodeMembership('\0' + bytes.substr(1)));
  EXPECT_FALSE(DecodeMembership(head + voter + observer));
  EXPECT_FALSE(DecodeMembership(head + voter + voter));
  EXPECT_FALSE(DecodeMembership(head + "\x01\x04" + observer.substr(2)));
}

TEST(StoredFormat, TheIdentityAndTheListOfCreatedGroupsAreFixed) {
  const Roster roster{{NodeId{1}, DirectoryId{5}}};
  const Identity identity{"c", NodeId{2},   DirectoryId{3}, 4,
                          6,   Duration(7), roster,         {{NodeId{1}, "h:1"}}};
  EXPECT_THAT(IdentityRecord(identity),
              testing::FieldsAre(RecordKind::kState, GroupId{-1}, 1,
                                 "\x08\x01\x12\x01"
                                 "c\x18\x02\x21\x03\0\0\0\0\0\0\0\x28\x04\x30\x06\x38\x07"
                                 "\x42\x0b\x08\x01\x11\x05\0\0\0\0\0\0\0"
                                 "\x4a\x07\x08\x01\x12\x03h:1"s,
                                 testing::_));
  EXPECT_THAT(ArrivalRecord(3, GroupId{0x8000000000000102}),
              testing::FieldsAre(RecordKind::kState, GroupId{-2}, 3, "\x02\x01\0\0\0\0\0\x80"s,
                                 testing::_));
}

TEST(StoredFormat, TheRecordsOfADirectorysHistoryAndOfARebuildAreFixed) {
  const auto is = [](GroupId group, std::uint64_t key, const std::string& meta) {
    return testing::FieldsAre(RecordKind::kState, group, key, meta, testing::_);
  };
  const Lineage lineage{DirectoryId{1}, {{2, StartId{3}, 4}}, 300, 5, 6, "o", "k"};
  EXPECT_THAT(LineageRecord(lineage),
              is(GroupId{-1}, 2,
                 "\x09\x01\0\0\0\0\0\0\0\x12\x0d\x08\x02\x11\x03\0\0\0\0\0\0\0\x18\x04"
                 "\x19\x05\0\0\0\0\0\0\0\x20\x06\x2a\x01o\x32\x01k"s));
  EXPECT_THAT(ProgressRecord(lineage), is(GroupId{-1}, 3, "\xac\x02"));
  EXPECT_THAT(SightingsRecord({{NodeId{1}, {DirectoryId{2}, 3, StartId{4}, 5}}}),
              is(GroupId{-1}, 4,
                 "\x0a\x18\x08\x01\x11\x02\0\0\0\0\0\0\0\x18\x03\x21\x04\0\0\0\0\0\0\0\x28\x05"s));
  EXPECT_THAT(BaseRecord(GroupId{1}, kMark),
              is(GroupId{1}, 5, "\x05\x08\x07\x06\x05\x04\x03\x02\x01"));
  EXPECT_THAT(VettingRecord(GroupId{1}, Vetting::kPending), is(GroupId{1}, 6, "\0"s));
  EXPECT_THAT(VettingRecord(GroupId{1}, Vetting::kDone), is(GroupId{1}, 6, "\x01"));
}

TEST(StoredFormat, NumbersThatCouldNotGrowAreRefused) {
  Membership membership{.version = kFinalTrim - 1};
  EXPECT_TRUE(DecodeMembership(EncodeMembership(membership)));
  ++membership.version;
  EXPECT_FALSE(DecodeMembership(EncodeMembership(membership)));

  CheckpointManifest manifest{GroupId{}, 64, {ApplyState{}}, {}, {}};
  manifest.apply_states[0].mark.instance = kFinalTrim - 1;
  EXPECT_TRUE(DecodeManifest(EncodeManifest(manifest).view()).ok());
  ++manifest.apply_states[0].mark.instance;
  EXPECT_EQ(DecodeManifest(EncodeManifest(manifest).view()).status().code(),
            StatusCode::kCorruption);
}

TEST(StoredFormat, ASnapshotTakesNoMemoryOnItsManifestsWord) {
  constexpr std::uint64_t kBlock = std::uint64_t{64} << 20;
  constexpr std::uint64_t kSize = std::uint64_t{4} << 40;
  CheckpointManifest manifest{GroupId{}, kBlock, {ApplyState{}}, {}, {{kSize}}};
  manifest.files[0].hashes.resize(kSize / kBlock);
  manifest.machines[Smid{1}].parts["part"] = {{0, 0, kSize}};
  const Value encoded = EncodeManifest(manifest);
  const Checkpoint checkpoint(testing::TempDir(), "synod-no-such-checkpoint",
                              DecodeManifest(encoded.view()).value(), encoded);
  const auto files = NewPosixFileSystem();
  const std::atomic<bool> halted = false;
  CheckpointReader reader(*files, checkpoint, manifest.machines[Smid{1}], halted);
  EXPECT_EQ(reader.ReadAll("part").status().code(), StatusCode::kCorruption);
}

TEST(StoredFormat, RecordsAreFixed) {
  Output output;
  output.membership = OneOfEachRole();
  output.promise = kBallot;
  output.votes = {{6, kBallot, Value("v"s)}};
  output.mark = kMark;
  std::vector<Record> records;
  TakeRecords(GroupId{1}, output, records);
  const auto is = [](RecordKind kind, std::uint64_t key, const std::string& meta) {
    return testing::FieldsAre(kind, GroupId{1}, key, meta, testing::_);
  };
  EXPECT_THAT(records, testing::ElementsAre(
                           is(RecordKind::kState, 4, EncodeMembership(OneOfEachRole())),
                           is(RecordKind::kState, 1, "\x01\xac\x02\x02\x07"),
                           is(RecordKind::kEntry, 6, "\x01\xac\x02\x02\x07"),
                           is(RecordKind::kState, 2, "\x05\x08\x07\x06\x05\x04\x03\x02\x01")));
}

std::string Frame(const Envelope& envelope) {
  std::string frame;
  for (const Bytes& piece : EncodeFrame(envelope)) frame += piece.view();
  return frame;
}

Envelope OneOfEverything() {
  const Value small("small"s);
  const Value large(std::string(3000, 'L'));
  Envelope envelope{NodeId{1}, NodeId{2}, DirectoryId{3}, 4, 5};
  envelope.heartbeat = {.number = 1,
                        .sent_at = Time(Duration(2)),
                        .fit = true,
                        .stopping = true,
                        .group_count = 3,
                        .roster = {{NodeId{4}, DirectoryId{5}}},
                        .routes = {{NodeId{6}, NodeId{7}}},
                        .released = {7, 8},
                        .releases = {{GroupId{9}, kBallot}},
                        .auto_readmit = true,
                        .whole = true,
                        .behind = true,
                        .addresses = {{NodeId{10}, "host:11"}},
                        .old_addresses = {{NodeId{12}, "host:13"}}};
  envelope.relays = {NodeId{8}, NodeId{9}};
  envelope.heartbeat_reply = {StartId{1}, 2, Time(Duration(3)), {4, 5}, Epoch{6}, Duration(7)};
  for (const GroupMessage& message : std::vector<GroupMessage>{
           PreVote{1},
           PreVoteReply{1, true, kBallot, kMark},
           Prepare{kBallot, 2},
           Promise{kBallot, 2, kMark, {{6, kBallot, small}, {7, kBallot, Value()}}, true},
           Accept{kBallot, 6, large, kMark},
           Accepted{kBallot, 6, 5, Epoch{4}, true},
           Announce{kBallot, kMark, 6, true},
           Reject{kBallot, kBallot},
           Fetch{3},
           Fetched{3, {large, small}, kMark},
           Forward{small},
           ReadRequest{{StartId{1}, 2}},
           ReadReply{{StartId{1}, 2}, 3},
           CheckpointRequest{},
           CheckpointOffer{CheckpointOffer::kReady, small},
           BlockRequest{1, 2},
           HandOverRequest{kBallot, NodeId{3}},
           PreVote{1, kBallot},
           BlockReply{1, 2, small},
           Fetched{3, {}, kMark, true},
           MembersNotice{small, kMark, true},
           NoteMessage{Smid{7}, small},
           ChangeReply{1, Status(StatusCode::kNoMajority, "why")},
           ChangeRequest{kBallot, 1, {}},
           ChangeRequest{
               kBallot, 1, {MemberChange::Replace(NodeId{2}, NodeId{3}), true, 0, true}}}) {
    envelope.items.push_back({GroupId{envelope.items.size()}, 6, message});
  }
  return envelope;
}

TEST(Wire, CarriesEveryMessage) {
  const Envelope sent = OneOfEverything();
  const Envelope received = DecodeFrame(Bytes(Frame(sent))).value_or(Envelope{});
  ASSERT_EQ(received.items.size(), sent.items.size());
  EXPECT_EQ(Frame(received), Frame(sent));
  const auto& accept = std::get<Accept>(std::get<Message>(received.items[4].message));
  EXPECT_EQ(accept.ballot, kBallot);
  EXPECT_EQ(accept.value.view(), std::string(3000, 'L'));
  EXPECT_EQ(received.cluster, 5);
  EXPECT_TRUE(received.heartbeat->behind);
  EXPECT_EQ(received.heartbeat->addresses, sent.heartbeat->addresses);
  EXPECT_EQ(received.heartbeat->old_addresses, sent.heartbeat->old_addresses);
  EXPECT_EQ(received.items.back().version, 6);
  EXPECT_THAT(std::get<ChangeRequest>(received.items.back().message).goal,
              testing::FieldsAre(testing::Optional(testing::FieldsAre(MemberChange::Kind::kReplace,
                                                                      NodeId{2}, NodeId{3})),
                                 true, testing::Optional(0), true, std::nullopt, false,
                                 testing::Eq(std::nullopt), testing::IsNull()));
}

TEST(Wire, CarriesWhatRepairsAndTheChecksOfDirectoriesNeed) {
  const Sighting sighting{DirectoryId{1}, 2, StartId{3}, 4};
  Envelope sent;
  sent.start = StartId{5};
  sent.seen = sighting;
  sent.heartbeat = {.software = {kRelease, 7, {Smid{1}, Smid{300}}},
                    .disk_slow = true,
                    .need = Need::kSpare,
                    .founded_at = 6,
                    .seats = 3};
  sent.heartbeat_reply = {.start = StartId{7}, .checked = sighting, .progress = 0};
  for (const GroupMessage& message : std::vector<GroupMessage>{
           Prepare{kBallot, 2, true}, Promise{kBallot, 2, kMark, {{6, kBallot, Value(), true}}},
           Accepted{kBallot, 6, 5, Epoch{4}, false, false, 8},
           Announce{kBallot, kMark, 6, false, 9}, Fetch{3, true},
           Fetched{3, {}, kMark, false, true}, CheckpointRequest{10, true},
           CheckpointOffer{CheckpointOffer::kStreaming, {}, 11, 12}, BlockRequest{1, 2, 13}}) {
    sent.items.push_back({GroupId{}, 1, message});
  }
  const Envelope got = DecodeFrame(Bytes(Frame(sent))).value_or(Envelope{});
  ASSERT_EQ(got.items.size(), sent.items.size());
  EXPECT_EQ(got.start, sent.start);
  EXPECT_EQ(got.seen, sighting);
  const Heartbeat beat = got.heartbeat.value_or(Heartbeat{});
  EXPECT_EQ(std::tie(beat.software.release, beat.disk_slow, beat.need, beat.founded_at, beat.seats),
            std::tuple(kRelease, true, Need::kSpare, 6, 3U));
  const HeartbeatReply reply = got.heartbeat_reply.value_or(HeartbeatReply{});
  EXPECT_EQ(reply.checked, sighting);
  EXPECT_THAT(reply.progress, testing::Optional(0));
  const auto paxos = [&](std::size_t item) { return std::get<Message>(got.items[item].message); };
  EXPECT_TRUE(std::get<Prepare>(paxos(0)).knows_lost_votes);
  EXPECT_TRUE(std::get<Promise>(paxos(1)).votes.at(0).lost);
  EXPECT_EQ(std::get<Accepted>(paxos(2)).last_vote, 8);
  EXPECT_EQ(std::get<Announce>(paxos(3)).term, 9);
  EXPECT_TRUE(std::get<Fetch>(paxos(4)).takes_vote);
  EXPECT_TRUE(std::get<Fetched>(paxos(5)).is_vote);
  EXPECT_THAT(std::get<CheckpointRequest>(got.items[6].message), testing::FieldsAre(10, true));
  EXPECT_THAT(std::get<CheckpointOffer>(got.items[7].message),
              testing::FieldsAre(CheckpointOffer::kStreaming, testing::_, 11, 12));
  EXPECT_EQ(std::get<BlockRequest>(got.items[8].message).stored, 13);
}

TEST(Wire, CarriesClocksSoftwareSkipsAndDigests) {
  Envelope sent;
  sent.heartbeat = {.software = {kRelease, 7, {Smid{1}, Smid{300}}}};
  sent.heartbeat_reply = {.start = StartId{7}, .wall_time = WallTime{}};
  const Position position{5, 6};
  for (const GroupMessage& message : std::vector<GroupMessage>{
           Accepted{.ballot = kBallot, .epoch = {}, .execution = Execution{position, true, true}},
           ChangeRequest{kBallot, 1, {.force = true, .skip = position, .all_can_skip = true}},
           CompareRequest{8}, DigestReport{9, {{Smid{1}, 2, 3}}, true, true}}) {
    sent.items.push_back({GroupId{}, 1, message});
  }
  const Envelope got = DecodeFrame(Bytes(Frame(sent))).value_or(Envelope{});
  ASSERT_EQ(got.items.size(), sent.items.size());
  EXPECT_EQ(got.heartbeat.value_or(Heartbeat{}).software, sent.heartbeat->software);
  EXPECT_EQ(got.heartbeat_reply.value_or(HeartbeatReply{}).wall_time, WallTime{});
  EXPECT_THAT(std::get<Accepted>(std::get<Message>(got.items[0].message)).execution,
              testing::Optional(testing::FieldsAre(position, true, true)));
  const ChangeGoal goal = std::get<ChangeRequest>(got.items[1].message).goal;
  EXPECT_TRUE(goal.skip == position && goal.force && goal.all_can_skip && !goal.change &&
              !goal.destroys());
  EXPECT_EQ(std::get<CompareRequest>(got.items[2].message).after, 8);
  EXPECT_THAT(
      std::get<DigestReport>(got.items[3].message),
      testing::FieldsAre(9, testing::ElementsAre(testing::FieldsAre(Smid{1}, 2, 3)), true, true));
}

TEST(Wire, RefusesMoreFoundersThanAGroupCanHave) {
  Envelope envelope = OneOfEverything();
  Roster& roster = envelope.heartbeat->roster;
  roster.clear();
  for (std::uint64_t node = 1; node <= kMaxMembers; ++node) roster[NodeId{node}] = DirectoryId{1};
  EXPECT_TRUE(DecodeFrame(Bytes(Frame(envelope))));
  roster[NodeId{kMaxMembers + 1}] = DirectoryId{1};
  EXPECT_FALSE(DecodeFrame(Bytes(Frame(envelope))));
}

TEST(Wire, ASmallValueDoesNotKeepItsFrame) {
  Envelope envelope;
  envelope.items = {{GroupId{}, 1, Forward{Value("small"s)}},
                    {GroupId{}, 1, Forward{Value(std::string(9000, 'L'))}}};
  const Bytes frame(Frame(envelope));
  const Envelope received = DecodeFrame(frame).value_or(Envelope{});
  const auto shares_frame = [&](std::size_t item) {
    const char* data = std::get<Forward>(received.items.at(item).message).run.view().data();
    return !std::less()(data, frame.view().begin()) && std::less()(data, frame.view().end());
  };
  EXPECT_FALSE(shares_frame(0));
  EXPECT_TRUE(shares_frame(1));
}

TEST(Wire, PackingChangesNoMessageNorTheirOrder) {
  Envelope plain = OneOfEverything();
  const Accepted reply{kBallot, ~0ULL, 1ULL << 40, Epoch{~0ULL}, false, true, 300};
  Accepted probed = reply;
  probed.execution = Execution{{5, 6}, true, true};
  for (const Message& message :
       std::vector<Message>{reply, probed, Accept{kBallot, ~0ULL, Value("v"s), kMark}}) {
    plain.items.push_back({GroupId{~0ULL}, 1ULL << 50, message});
  }
  Envelope packed = plain;
  packed.packed = true;
  EXPECT_LT(Frame(packed).size(), Frame(plain).size());
  Envelope received = DecodeFrame(Bytes(Frame(packed))).value_or(Envelope{});
  EXPECT_TRUE(std::exchange(received.packed, false));
  EXPECT_EQ(Frame(received), Frame(plain));
}

TEST(Wire, PackedMessagesAreFixed) {
  std::string bytes;
  const Value value("v"s);
  Pack({GroupId{9}, 3, Accept{kBallot, 6, value, kMark}}, bytes);
  Pack({GroupId{9}, 3, Fetch{1}}, bytes);
  Pack({GroupId{9}, 3, Accepted{kBallot, 6, 5, Epoch{4}, false, true, 8}}, bytes);
  EXPECT_EQ(bytes, "\x01\x09\x03\x01\xac\x02\x02\x07\x06\x05\x01\x08\x07\x06\x05\x04\x03\x02\x01"s +
                       std::string(RawBytes(value.digest())) +
                       "\0\x02\x09\x03\x01\xac\x02\x02\x07\x06\x05\x04\x08\x02"s);
}

TEST(Wire, RefusesAnyCutOrChangedByte) {
  Envelope envelope = OneOfEverything();
  for (const bool packed : {false, true}) {
    envelope.packed = packed;
    const std::string frame = Frame(envelope);
    for (std::size_t at = 0; at < frame.size(); ++at) {
      std::string changed = frame;
      changed[at] ^= 0x10;
      ASSERT_FALSE(DecodeFrame(Bytes(changed))) << at;
      ASSERT_FALSE(DecodeFrame(Bytes(frame.substr(0, at)))) << at;
    }
  }
}

}  // namespace
}  // namespace synod
