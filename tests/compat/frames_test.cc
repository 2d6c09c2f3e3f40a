// The frames that each release sent mean what they meant, and are what this build sends.
#include <set>

#include "base/coding.h"
#include "base/text.h"
#include "compat/fixture.h"
#include "network/handshake.h"
#include "node/wire/wire.h"

namespace synod::compat {
namespace {

std::string ToHex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) hex += {kDigits[byte / 16], kDigits[byte % 16]};
  return hex;
}

// Each line of the file is a name and a frame in hexadecimal.
std::string Recorded(const std::string& name) {
  std::string bytes;
  for (const char* release : {"1.0", "1.1"}) {
    std::ifstream in(Text(COMPAT_SOURCE, "/", release, "/frames.txt"));
    for (std::string key, hex; in >> key >> hex;) {
      for (std::size_t at = 0; key == name && at < hex.size(); at += 2) {
        bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
      }
    }
  }
  return bytes;
}

void ExpectRecorded(const std::string& name, const std::string& frame) {
  EXPECT_TRUE(frame == Recorded(name)) << "This build sends\n" << name << ' ' << ToHex(frame);
}

std::string Joined(const Envelope& envelope) {
  std::string frame;
  for (const Bytes& piece : EncodeFrame(envelope)) frame += piece.view();
  return frame;
}

// No two fields of a message are equal in all of the variants 0, 1 and 2, so a swap shows.
Envelope Stated(int variant) {
  const auto flag = [variant](int number) { return (number >> variant & 1) != 0; };
  const auto value = [](const char* text) { return Value(std::string(text)); };
  const Ballot ballot{101, 102, NodeId{103}, 104};
  const Ballot other{201, 202, NodeId{203}, 204};
  const Mark mark{301, 0x0102030405060708};
  Envelope envelope{NodeId{1}, NodeId{2}, DirectoryId{3}, 4, 5};
  envelope.relays = {NodeId{6}, NodeId{7}};
  envelope.heartbeat = {.number = 11,
                        .sent_at = Time(Duration(12)),
                        .fit = flag(1),
                        .stopping = flag(2),
                        .group_count = 13,
                        .roster = {{NodeId{14}, DirectoryId{15}}},
                        .routes = {{NodeId{16}, NodeId{17}}},
                        .released = {18, 19},
                        .releases = {{GroupId{20}, ballot, {NodeId{21}, flag(1)}}},
                        .disk_full = flag(3),
                        .priority = 22,
                        .auto_readmit = flag(4),
                        .whole = flag(5),
                        .behind = flag(6),
                        .addresses = {{NodeId{23}, "here"}},
                        .old_addresses = {{NodeId{24}, "there"}}};
  envelope.heartbeat_reply = {StartId{31}, 32,        Time(Duration(33)),
                              {34, 35},    Epoch{36}, Duration(37)};
  const MemberChange replace = MemberChange::Replace(NodeId{62}, NodeId{63});
  for (const GroupMessage& message : std::vector<GroupMessage>{
           PreVote{41, ballot},
           PreVoteReply{42, flag(1), ballot, mark},
           Prepare{ballot, 43},
           Promise{ballot, 44, mark, {{45, other, value("vote")}}, flag(1)},
           Accept{ballot, 46, value("accept"), mark},
           Accepted{ballot, 47, 48, Epoch{49}, flag(1), flag(2)},
           Announce{ballot, mark, 50, flag(1)},
           Reject{ballot, other},
           Fetch{51},
           Fetched{52, {value("fetched"), Value()}, mark, flag(1)},
           Forward{value("forward")},
           ReadRequest{{StartId{53}, 54}},
           ReadReply{{StartId{53}, 54}, 55},
           CheckpointRequest{},
           CheckpointOffer{std::array{CheckpointOffer::kRefused, CheckpointOffer::kPreparing,
                                      CheckpointOffer::kReady}[variant],
                           value("manifest")},
           BlockRequest{56, 57},
           BlockReply{56, 57, value("block")},
           HandOverRequest{ballot, NodeId{58}},
           MembersNotice{value("members"), mark, flag(1)},
           ChangeRequest{ballot, 59, {}},
           ChangeRequest{ballot, 61, {replace, flag(1), 64, flag(2)}},
           ChangeReply{65, Status(StatusCode::kNoMajority, "why")},
           NoteMessage{Smid{66}, value("note")}}) {
    envelope.items.push_back({GroupId{70 + envelope.items.size()}, 8, message});
  }
  return envelope;
}

// What release 1.1 adds, in the same way.
Envelope StatedFor11(int variant) {
  const auto flag = [variant](int number) { return (number >> variant & 1) != 0; };
  const Ballot ballot{101, 102, NodeId{103}, 104};
  const Mark mark{301, 0x0102030405060708};
  Envelope envelope{NodeId{1}, NodeId{2}, DirectoryId{3}, 4, 5};
  envelope.start = StartId{6};
  envelope.seen = {DirectoryId{7}, 8, StartId{9}, 10};
  envelope.heartbeat = {.software = {11, 12, {Smid{13}, Smid{14}}, 16},
                        .disk_slow = flag(1),
                        .need = static_cast<Need>(variant + 1),
                        .founded_at = 15,
                        .changes = 17,
                        .roster_version = 18,
                        .cluster_roster = "roster",
                        .direct = {NodeId{19}},
                        .seats = 27};
  envelope.heartbeat_reply = {.start = StartId{20},
                              .checked = {DirectoryId{21}, 22, StartId{23}, 24},
                              .progress = 25,
                              .wall_time = WallTime(std::chrono::microseconds(26))};
  for (const GroupMessage& message : std::vector<GroupMessage>{
           Prepare{ballot, 31, flag(1)},
           Promise{ballot, 32, mark, {{33, ballot, Value(), flag(2)}}, flag(1)},
           Accepted{.ballot = ballot,
                    .epoch = Epoch{30},
                    .last_vote = 34,
                    .execution = Execution{{35, 36}, flag(1), flag(2)}},
           Announce{.ballot = ballot, .chosen = mark, .term = 37}, Fetch{38, flag(1)},
           Fetched{39, {Value(std::string("vote"))}, mark, false, flag(1)},
           CheckpointRequest{41, flag(1)},
           CheckpointOffer{CheckpointOffer::kStreaming, Value(), 42, 43}, BlockRequest{44, 45, 46},
           ChangeRequest{
               ballot, 47, {.force = flag(1), .skip = Position{48, 49}, .all_can_skip = flag(2)}},
           CompareRequest{51}, DigestReport{52, {{Smid{53}, 54, 55}}, flag(1), flag(2)},
           RoutingMessage{Value(std::string("header")), Value(std::string("body"))}}) {
    envelope.items.push_back({GroupId{70 + envelope.items.size()}, 8, message});
  }
  return envelope;
}

// The stated values and the decoded ones both encode to the recording, and so are the same.
TEST(RecordedFrames, EnvelopesHoldTheStatedValues) {
  for (int variant = 0; variant < 3; ++variant) {
    for (const auto& [name, stated] : {std::pair(Text("envelope-", variant), Stated(variant)),
                                       {Text("envelope-1.1-", variant), StatedFor11(variant)}}) {
      ExpectRecorded(name, Joined(stated));
      EXPECT_EQ(Joined(DecodeFrame(Bytes(Recorded(name))).value_or(Envelope{})), Recorded(name));
    }
  }
}

TEST(RecordedFrames, PackedEnvelopesHoldTheStatedValues) {
  for (int variant = 0; variant < 3; ++variant) {
    const std::string name = Text("packed-", variant);
    Envelope stated = Stated(variant);
    stated.heartbeat.reset();
    stated.packed = true;
    ExpectRecorded(name, Joined(stated));
    EXPECT_EQ(Joined(DecodeFrame(Bytes(Recorded(name))).value_or(Envelope{})), Recorded(name));
  }
}

TEST(RecordedFrames, HoldEveryKindOfMessage) {
  std::set<std::pair<std::size_t, std::size_t>> kinds;
  for (const char* name : {"envelope-0", "envelope-1.1-0"}) {
    const Envelope envelope = DecodeFrame(Bytes(Recorded(name))).value_or(Envelope{});
    for (const Envelope::Item& item : envelope.items) {
      const auto* inner = std::get_if<Message>(&item.message);
      kinds.emplace(item.message.index(), inner != nullptr ? inner->index() : 0);
    }
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<GroupMessage> - 1 + std::variant_size_v<Message>);
}

TEST(RecordedFrames, TheHandshakeHoldsTheStatedValues) {
  ExpectRecorded("hello", HelloFrame({NodeId{3}, "diaries"}, NodeId{2}, Lane::kData));
  ExpectRecorded("welcome", AnswerFrame(""));
  ExpectRecorded("refusal", AnswerFrame("why"));
  EXPECT_THAT(Must(JudgeHello({NodeId{2}, "diaries"}, Recorded("hello").substr(4))),
              ::testing::FieldsAre(NodeId{3}, Lane::kData, ""));
  EXPECT_TRUE(JudgeAnswer(Recorded("welcome").substr(4)).ok());
  EXPECT_EQ(JudgeAnswer(Recorded("refusal").substr(4)).message(), "refused: why");
}

// In Protobuf a later value of a field replaces an earlier one.
TEST(NewerFrames, AHandshakeOfAnotherVersionIsRefused) {
  const std::string version = "\x10\x02";
  EXPECT_EQ(Must(JudgeHello({NodeId{2}, "diaries"}, Recorded("hello").substr(4) + version)).refusal,
            "node 3 speaks protocol version 2, but node 2 speaks version 1");
  EXPECT_EQ(JudgeAnswer(Recorded("welcome").substr(4) + version).code(), StatusCode::kUnsupported);
}

constexpr std::string_view kUnknownField = "\xf8\x07\x01";  // Field 127 is 1.

// A frame whose envelope has `more` at its end. The values follow as before.
std::optional<Envelope> DecodeExtended(const std::string& frame, std::string_view more) {
  Decoder in(frame);
  const auto size = in.Fixed<std::uint32_t>();
  in.Take(sizeof(std::uint64_t));
  const std::string envelope = Text(in.Take(size), more);
  return DecodeFrame(Bytes(Text(RawBytes(static_cast<std::uint32_t>(envelope.size())),
                                RawBytes(Hash(envelope)), envelope, in.rest())));
}

TEST(NewerFrames, AnUnknownFieldIsIgnored) {
  const std::string frame = Recorded("envelope-0");
  EXPECT_EQ(Joined(DecodeExtended(frame, kUnknownField).value_or(Envelope{})), frame);
  const std::string hello = Text(Recorded("hello").substr(4), kUnknownField);
  EXPECT_EQ(Must(JudgeHello({NodeId{2}, "diaries"}, hello)).refusal, "");
}

TEST(NewerFrames, AnUnknownMessageIsDroppedWithThoseAfterIt) {
  const std::string frame = Recorded("envelope-0");
  const std::string fetch = "\x3a\x04\x52\x02\x08\x01";
  ASSERT_EQ(DecodeExtended(frame, fetch).value_or(Envelope{}).items.size(),
            Stated(0).items.size() + 1);
  const std::string more = Text("\x3a\x03", kUnknownField, fetch);
  EXPECT_EQ(Joined(DecodeExtended(frame + "its value", more).value_or(Envelope{})), frame);
}

}  // namespace
}  // namespace synod::compat
