// The parts of the transport that need no socket.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "network/address.h"
#include "network/frame_reader.h"
#include "network/frame_writer.h"
#include "network/harness.h"

namespace synod::test {
namespace {

using Outcome = FrameWriter::Outcome;

TEST(AddressTest, TakesAddressesAsPeopleTypeThem) {
  for (const auto& [typed, clean] : std::vector<std::pair<std::string, std::string>>{
           {"127.0.0.1:7001", "127.0.0.1:7001"},
           {" 127.0.0.1 : 7001\r\n", "127.0.0.1:7001"},
           {"\tNode-1.Example:65535", "node-1.example:65535"},
           {"[ ::1 ]: 1", "[::1]:1"},
           {"[fe80::1%lo]:80", "[fe80::1%lo]:80"}}) {
    const Result<Address> address = ParseAddress(typed);
    ASSERT_TRUE(address.ok()) << address.status().ToString();
    EXPECT_EQ(address.value().ToString(), clean);
  }
}

TEST(AddressTest, SaysWhatIsWrong) {
  for (const auto& [typed, why] : std::vector<std::pair<std::string, std::string>>{
           {"", "port is missing"},
           {"localhost", "port is missing"},
           {"[::1]", "port is missing"},
           {":7001", "host is missing"},
           {"a:", "1 to 65535"},
           {"a:0", "1 to 65535"},
           {"a:-1", "1 to 65535"},
           {"a:65536", "1 to 65535"},
           {"a:70 01", "1 to 65535"},
           {"::1:7001", "needs brackets"},
           {"[a.b]:1", "no IPv6 address"},
           {std::string("[fe80::1%lo") + '\0' + "x]:1", "the zone"},
           {"127.0.0.256:1", "not a valid IPv4"},
           {"tcp://a:1", "scheme"},
           {"a b:1", "only letters"},
           {std::string(5000, 'a') + ":1", "too long"}}) {
    const Status status = ParseAddress(typed).status();
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument) << typed;
    EXPECT_THAT(status.message(), testing::HasSubstr(why)) << typed;
  }
}

// Does one read of at most `size` bytes from `stream`, and returns the frames that it completes.
std::vector<Bytes> Feed(FrameReader& reader, std::string_view& stream, std::size_t size) {
  std::size_t read = 0;
  for (const std::span<char> space : reader.Space()) {
    read += stream.substr(read, size - read).copy(space.data(), space.size());
  }
  stream.remove_prefix(read);
  reader.Commit(read);
  std::vector<Bytes> frames;
  while (std::optional<Bytes> frame = reader.Next().value()) frames.push_back(*frame);
  return frames;
}

// A stream that takes `room` more bytes.
struct Stream {
  std::string bytes;
  std::size_t room = 0;

  FrameWriter::Sink Sink() {
    return [this](std::span<iovec> parts) {
      const std::size_t before = bytes.size();
      for (const iovec& part : parts) {
        const std::size_t size = std::min(room, part.iov_len);
        bytes.append(static_cast<const char*>(part.iov_base), size);
        room -= size;
      }
      return std::optional(bytes.size() - before);
    };
  }
};

TEST(FramingTest, FramesSurviveAnyCuttingOfTheStream) {
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto any_size = [&] { return random() % (std::size_t{1} << random() % 21); };
    Stream stream;
    FrameWriter writer(kMaxDataFrameBytes, kMaxDataFrameBytes);
    writer.Reset(stream.Sink());
    std::vector<std::string> sent(20);
    bool stalled = false;
    for (std::string& frame : sent) {
      std::vector<Bytes> pieces(random() % 4);
      for (Bytes& piece : pieces) {
        piece = Bytes(Pattern(any_size(), random()));
        frame += piece.view();
      }
      stream.room = any_size();
      stalled |= writer.Write(pieces) == Outcome::kStalled;
      if (stalled) stalled = writer.Resume();
    }
    for (; stalled; stalled = writer.Resume()) stream.room = any_size();
    EXPECT_EQ(writer.backlog(), 0);

    FrameReader reader(kMaxDataFrameBytes);
    std::vector<std::string> received;
    for (std::string_view rest = stream.bytes; !rest.empty();) {
      for (const Bytes& frame : Feed(reader, rest, any_size())) received.emplace_back(frame.view());
    }
    EXPECT_TRUE(received == sent);
  }
}

TEST(FrameReaderTest, ReadsALargeFrameInPlaceAndInBoundedSteps) {
  const std::string stream = Framed(Pattern(4 << 20, 1));
  std::string_view rest = stream;
  FrameReader reader(4 << 20);
  Feed(reader, rest, sizeof(FrameLength));
  const auto [first, second] = reader.Space();
  EXPECT_LT(first.size() + second.size(), 1 << 20);
  std::vector<Bytes> frames;
  while (!rest.empty()) frames = Feed(reader, rest, rest.size());
  ASSERT_EQ(frames.size(), 1);
  EXPECT_EQ(static_cast<const void*>(frames[0].view().data()), first.data());
}

TEST(FrameReaderTest, RefusesAnOversizedFrameByItsLengthAlone) {
  FrameReader reader(10);
  reader.Commit(Framed("eleven long").copy(reader.Space()[0].data(), sizeof(FrameLength)));
  EXPECT_EQ(reader.Next().status().code(), StatusCode::kValueTooLarge);
}

TEST(FrameWriterTest, HandsPiecesOverWithoutCopyingThem) {
  const Bytes piece("value");
  std::vector<const void*> offered;
  FrameWriter writer(100, 100);
  writer.Reset([&](std::span<iovec> parts) {
    for (const iovec& part : parts) offered.push_back(part.iov_base);
    return std::optional<std::size_t>(14);
  });
  EXPECT_EQ(writer.Write({piece, piece}), Outcome::kTaken);
  const void* bytes = piece.view().data();
  EXPECT_THAT(offered, testing::ElementsAre(testing::_, bytes, bytes));
}

TEST(FrameWriterTest, EmptyFramesCountTheMemoryTheyTake) {
  Stream stream;
  FrameWriter writer(100, 4000);
  writer.Reset(stream.Sink());
  int taken = 0;
  while (taken < 1000 && writer.Write({}) != Outcome::kDropped) ++taken;
  EXPECT_THAT(taken, testing::AllOf(testing::Gt(10), testing::Lt(200)));
}

TEST(FrameWriterTest, ANewStreamGetsNoPartOfAnOldFrame) {
  Stream old_stream{"", 6};
  Stream new_stream{"", 100};
  FrameWriter writer(100, 100);
  writer.Reset(old_stream.Sink());
  EXPECT_EQ(writer.Write({Bytes("half sent")}), Outcome::kStalled);
  EXPECT_EQ(writer.backlog(), 7);
  writer.Reset(new_stream.Sink());
  EXPECT_EQ(writer.backlog(), 0);
  EXPECT_EQ(writer.Write({Bytes("whole")}), Outcome::kTaken);
  EXPECT_EQ(new_stream.bytes, Framed("whole"));
}

TEST(FrameWriterTest, GivesUpABrokenStream) {
  int calls = 0;
  FrameWriter writer(100, 100);
  writer.Reset([&](std::span<iovec>) {
    ++calls;
    return std::optional<std::size_t>();
  });
  EXPECT_EQ(writer.Write({Bytes("a")}), Outcome::kDropped);
  EXPECT_EQ(writer.Write({Bytes("b")}), Outcome::kDropped);
  EXPECT_EQ(calls, 1);
}

}  // namespace
}  // namespace synod::test
