// What a node reads from the network: frames, handshakes, addresses and envelopes.
#include "node/wire/wire.h"

#include <algorithm>

#include "base/text.h"
#include "fuzz/fuzz.h"
#include "fuzz/samples.h"
#include "network/address.h"
#include "network/frame_reader.h"
#include "network/handshake.h"
#include "network/hello.pb.h"
#include "node/wire/wire.pb.h"

namespace synod::fuzz {
namespace {

constexpr std::size_t kFrameLimit = 40'000;  // More than the reader stages.

// Gives `reader` up to `size` bytes of `stream`, as one read of a socket would.
void Feed(FrameReader& reader, std::string_view& stream, std::size_t size) {
  std::size_t fed = 0;
  for (const std::span<char> space : reader.Space()) {
    fed += stream.substr(fed).copy(space.data(), std::min(space.size(), size - fed));
  }
  SYNOD_CHECK(fed > 0);
  stream.remove_prefix(fed);
  reader.Commit(fed);
}

// The input is a read size, a number of repeats and the stream. A Decoder says what it holds.
bool CheckFrames(std::string_view input) {
  Decoder in(input);
  const std::size_t read_bytes = in.Fixed<std::uint16_t>();
  const std::size_t repeats = in.Fixed<std::uint8_t>() % 16;
  std::string stream(in.rest());
  for (std::size_t i = 0; i < repeats; ++i) stream += in.rest();

  FrameReader reader(kFrameLimit);
  Decoder expected(stream);
  std::size_t reads = 0;
  for (std::string_view unread = stream; !unread.empty();) {
    Feed(reader, unread, ++reads < 64 ? read_bytes + 1 : unread.size());
    auto frame = reader.Next();
    for (; frame.ok() && frame.value(); frame = reader.Next()) {
      const auto length = expected.Fixed<FrameLength>();
      SYNOD_CHECK(length <= kFrameLimit);
      SYNOD_CHECK(frame.value()->view() == expected.Take(length) && expected.ok());
    }
    if (!frame.ok()) {
      SYNOD_CHECK(expected.Fixed<FrameLength>() > kFrameLimit);
      return false;
    }
    SYNOD_CHECK(!reader.has_unused_bytes());
  }
  if (expected.empty()) return true;
  const auto length = expected.Fixed<FrameLength>();
  SYNOD_CHECK(!expected.ok() || (length <= kFrameLimit && length > expected.rest().size()));
  return false;
}

TransportOptions OptionsOf(std::uint64_t node) { return {NodeId{node}, "cluster", {}}; }
std::string PayloadOf(const std::string& frame) { return frame.substr(sizeof(FrameLength)); }

// A hello is welcome only if it is what a peer of the cluster would send, unknown fields aside.
bool CheckHello(std::string_view input) {
  const Result<Greeting> greeting = JudgeHello(OptionsOf(1), input);
  if (!greeting.ok()) return false;
  const auto& [from, lane, refusal] = greeting.value();
  const std::string answer = PayloadOf(AnswerFrame(refusal));
  SYNOD_CHECK(answer.size() <= kMaxHandshakeFrameBytes);
  SYNOD_CHECK(JudgeAnswer(answer).ok() == refusal.empty());
  if (!refusal.empty()) return false;
  SYNOD_CHECK(from.value() > 1);
  wire::Hello hello;
  SYNOD_CHECK(hello.ParseFromString(std::string(input)));
  SYNOD_CHECK(hello.SerializeAsString().starts_with(
      PayloadOf(HelloFrame(OptionsOf(from.value()), NodeId{1}, lane))));
  return true;
}

bool CheckAnswer(std::string_view input) {
  if (!JudgeAnswer(input).ok()) return false;
  wire::HelloAnswer answer;
  SYNOD_CHECK(answer.ParseFromString(std::string(input)));
  SYNOD_CHECK(answer.SerializeAsString().starts_with(PayloadOf(AnswerFrame(""))));
  SYNOD_CHECK(answer.refusal().empty() && !JudgeHello(OptionsOf(1), input).ok());
  return true;
}

bool CheckAddress(std::string_view input) {
  const Result<Address> parsed = ParseAddress(input);
  SYNOD_CHECK(parsed.status().message().size() < 512);
  if (!parsed.ok()) return false;
  const Address& address = parsed.value();
  SYNOD_CHECK(address.port != 0 && !address.host.empty());
  // The host goes to C functions, which would stop at a zero byte.
  SYNOD_CHECK(std::ranges::all_of(address.host, [](unsigned char c) { return c > ' '; }));
  const Address again = ParseAddress(address.ToString()).value();
  SYNOD_CHECK(again.host == address.host && again.port == address.port &&
              again.is_name == address.is_name);
  return true;
}

std::vector<wire::Value*> ValuesOf(wire::GroupMessage& message) {
  if (message.has_accept()) return {message.mutable_accept()->mutable_value()};
  if (message.has_forward()) return {message.mutable_forward()};
  if (message.has_checkpoint_offer()) {
    return {message.mutable_checkpoint_offer()->mutable_manifest()};
  }
  if (message.has_block_reply()) return {message.mutable_block_reply()->mutable_data()};
  if (message.has_members_notice()) return {message.mutable_members_notice()->mutable_membership()};
  std::vector<wire::Value*> values;
  values.reserve(message.promise().votes_size() + message.fetched().values_size());
  for (int i = 0; i < message.promise().votes_size(); ++i) {
    values.push_back(message.mutable_promise()->mutable_votes(i)->mutable_value());
  }
  for (int i = 0; i < message.fetched().values_size(); ++i) {
    values.push_back(message.mutable_fetched()->mutable_values(i));
  }
  return values;
}

// Puts right the hash of the envelope and, if it parses, those of its values.
std::string SealFrame(std::string_view frame) {
  Decoder in(frame);
  const std::size_t size = in.Fixed<std::uint32_t>();
  in.Fixed<std::uint64_t>();
  std::string envelope(in.Take(std::min(size, in.rest().size())));
  const std::string_view values = in.rest();
  if (wire::Envelope parsed; parsed.ParseFromString(envelope)) {
    for (wire::GroupMessage& message : *parsed.mutable_messages()) {
      for (wire::Value* value : ValuesOf(message)) value->set_digest(Hash(in.Take(value->size())));
    }
    envelope = parsed.SerializeAsString();
  }
  return Text(RawBytes(static_cast<std::uint32_t>(envelope.size())), RawBytes(Hash(envelope)),
              envelope, values);
}

std::string FrameOf(const Envelope& envelope) {
  std::string frame;
  for (const Bytes& piece : EncodeFrame(envelope)) frame += piece.view();
  return frame;
}

// What decodes survives a round trip, and the frame that a node would send for it survives no
// flipped bit and no cut.
bool CheckFrame(const std::string& input) {
  const std::optional<Envelope> envelope = DecodeFrame(Bytes(input));
  if (!envelope) return false;
  const std::string frame = FrameOf(*envelope);
  const std::optional<Envelope> again = DecodeFrame(Bytes(frame));
  SYNOD_CHECK(again && FrameOf(*again) == frame);
  SYNOD_CHECK(!DecodeFrame(Bytes(FlipBit(frame, Hash(input)))));
  SYNOD_CHECK(!DecodeFrame(Bytes(frame.substr(0, Hash(input) % frame.size()))));
  return true;
}

bool CheckEnvelope(std::string_view input) {
  CheckFrame(std::string(input));
  return CheckFrame(SealFrame(input));
}

std::vector<GroupMessage> OneOfEachMessage() {
  const Value value(std::string("value"));
  const ReadId read{StartId{3}, 4};
  return {
      Message(PreVote{1, kBallot}),
      Message(PreVoteReply{1, true, kBallot, kMark}),
      Message(Prepare{kBallot, 2, true}),
      Message(Promise{kBallot, 2, kMark, {{6, kBallot, value}, {7, kBallot, Value(), true}}, true}),
      Message(Accept{kBallot, 6, Value(std::string(2048, 'v')), kMark}),
      Message(Accepted{kBallot, 6, 5, Epoch{2}, true, true, 9}),
      Message(Announce{kBallot, kMark, 8, true, 4}),
      Message(Reject{kBallot, kBallot}),
      Message(Fetch{3, true}),
      Message(Fetched{3, {value, value}, kMark, true, true}),
      Forward{value},
      ReadRequest{read},
      ReadReply{read, 9},
      CheckpointRequest{},
      CheckpointRequest{5, true},
      CheckpointOffer{CheckpointOffer::kStreaming, {}, 6, 4096},
      CheckpointOffer{CheckpointOffer::kReady, value},
      BlockRequest{1, 2, 3},
      BlockReply{1, 2, value},
      HandOverRequest{kBallot, NodeId{3}},
      MembersNotice{value, kMark, true},
      NoteMessage{Smid{7}, value},
      ChangeRequest{kBallot, 1, {MemberChange::Replace(NodeId{1}, NodeId{4}), true, 2, true}},
      ChangeRequest{kBallot, 2, {}},
      ChangeReply{1, {StatusCode::kNoSpace, "full"}},
      CompareRequest{5},
      DigestReport{6, {{Smid{7}, 8, 9}}, true, true}};
}

Strings EnvelopeSeeds() {
  const Envelope bare{NodeId{1}, NodeId{2}, DirectoryId{3}, 4, 5};
  Envelope beat = bare;
  beat.relays = {NodeId{3}};
  beat.heartbeat = {.number = 1,
                    .sent_at = Time(Duration(2)),
                    .fit = true,
                    .group_count = 3,
                    .roster = OneOfEachRole().seats,
                    .routes = {{NodeId{3}, NodeId{2}}},
                    .released = {1, 2},
                    .releases = {{GroupId{1}, kBallot, {NodeId{3}, true}}},
                    .priority = 4,
                    .addresses = {{NodeId{1}, "a:1"}},
                    .old_addresses = {{NodeId{4}, "b:2"}},
                    .software = {kRelease, 7, {Smid{1}, Smid{300}}},
                    .disk_slow = true,
                    .need = Need::kSpare,
                    .founded_at = 5,
                    .seats = 3};
  beat.start = StartId{6};
  beat.seen = {DirectoryId{7}, 8, StartId{9}, 10};
  beat.heartbeat_reply = {StartId{1}, 2,           Time(Duration(3)), {4, 5},
                          Epoch{6},   Duration(7), beat.seen,         8};
  Strings seeds{FrameOf(beat)};
  for (const GroupMessage& message : OneOfEachMessage()) {
    Envelope envelope = bare;
    envelope.items = {{GroupId{6}, 7, message}};
    seeds.push_back(FrameOf(envelope));
  }
  Envelope packed = bare;
  packed.packed = true;
  packed.items = {{GroupId{6}, 7, Message(Accepted{kBallot, 6, 5, Epoch{2}, true, true, 9})},
                  {GroupId{6}, 7, Message(Fetch{3, true})},
                  {GroupId{6}, 7, Message(Accept{kBallot, 6, Value(), kMark})}};
  seeds.push_back(FrameOf(packed));
  return seeds;
}

}  // namespace

std::vector<Parser> Parsers() {
  const std::string hello = HelloFrame(OptionsOf(2), NodeId{1}, Lane::kData);
  const std::string long_frame = AnswerFrame(std::string(3000, 'r'));
  return {{"frames",
           CheckFrames,
           {Text(RawBytes(std::uint16_t{2}), "\x01", hello, AnswerFrame("")),
            Text(RawBytes(std::uint16_t{60'000}), "\x0f", long_frame)}},
          {"hello", CheckHello, {PayloadOf(hello)}},
          {"answer", CheckAnswer, {PayloadOf(AnswerFrame(""))}},
          {"address",
           CheckAddress,
           {Address{"node-1.example", 7000}.ToString(), Address{"127.0.0.1", 1}.ToString(),
            Address{"fe80::1%eth0", 65535}.ToString()}},
          {"envelope", CheckEnvelope, EnvelopeSeeds()}};
}

}  // namespace synod::fuzz
