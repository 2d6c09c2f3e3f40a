// What a start reads from segments: one write, a summary, a whole log, and the records of the
// groups.

#include "base/text.h"
#include "fuzz/eager_disk.h"
#include "fuzz/fuzz.h"
#include "fuzz/map_log.h"
#include "fuzz/samples.h"
#include "node/datadir/group_records.h"
#include "storage/file_names.h"
#include "storage/segments/format.h"
#include "storage/segments/manifest.h"
#include "storage/segments/summary.h"
#include "support/map_index_store.h"

namespace synod::fuzz {
namespace {

using storage::LogPosition;
using storage::WriteHeader;
using Records = std::vector<Record>;

constexpr std::uint64_t kSalt = 42;
constexpr std::size_t kHeaderBytes = 32;  // Of a write, and of a record.

// Pads a write and gives it and its records the checksums of docs/log-format.md.
std::string SealWrite(LogPosition at, std::string_view write) {
  std::string bytes(write);
  const std::size_t end = std::max(bytes.size(), kHeaderBytes);
  bytes.resize(storage::RoundUpToBlocks(end));
  const auto seal = [&](std::size_t start, std::size_t size, std::uint64_t digest) {
    const std::uint64_t seed = Hash(RawBytes(LogPosition{at.segment, at.offset + start}), kSalt);
    Overwrite(bytes, start, Hash(bytes.substr(start + 8, size - 8), seed ^ digest));
  };
  seal(0, kHeaderBytes, 0);
  for (std::size_t start = kHeaderBytes; start + kHeaderBytes <= end;) {
    Decoder in(std::string_view(bytes).substr(start + 24));
    const std::size_t value_size = in.Fixed<std::uint32_t>();
    const std::size_t meta_size = in.Fixed<std::uint16_t>();
    in.Take(2 + meta_size);
    bytes[start + 31] = '\0';  // Reserved.
    seal(start, kHeaderBytes + meta_size, Hash(in.Take(value_size)));
    start += kHeaderBytes + meta_size + value_size;
  }
  return bytes;
}

// Without its padding.
std::string WriteOf(const Records& records, LogPosition at = {}, LogPosition synced = {}) {
  const std::uint64_t length = storage::EncodedSize(records);
  std::string bytes(storage::WriteSize(length), '\0');
  storage::EncodeWrite(kSalt, at, synced, records, bytes);
  return bytes.substr(0, kHeaderBytes + length);
}

// A write that decodes is byte for byte what its records encode to, and only in its own place.
bool CheckWrite(std::string_view input) {
  constexpr LogPosition kAt{3, 2 * kBlockBytes};
  const std::string bytes = SealWrite(kAt, input);
  const std::optional<Records> records = storage::DecodeWrite(kSalt, kAt, Bytes(bytes));
  if (!records) return false;
  const std::string write = WriteOf(*records, kAt, Decoder(bytes).Fixed<WriteHeader>().synced);
  SYNOD_CHECK(bytes.starts_with(write));
  SYNOD_CHECK(!storage::DecodeWrite(kSalt + 1, kAt, Bytes(bytes)));
  SYNOD_CHECK(!storage::DecodeWrite(kSalt, {kAt.segment + 1, kAt.offset}, Bytes(bytes)));
  const Bytes damaged(FlipBit(write, Hash(input)) + bytes.substr(write.size()));
  SYNOD_CHECK(!storage::DecodeWrite(kSalt, kAt, damaged));
  return true;
}

// What a summary names lies within its write, and could be written again as a record.
bool CheckSummary(std::string_view input) {
  const auto write = storage::ParseSummary(
      {RecordKind::kState, storage::kSummaryGroup, 0, "", Value(std::string(input))});
  if (!write) return false;
  LogPosition previous = write->last_write.start;
  for (const storage::IndexItem& item : write->items) {
    SYNOD_CHECK(previous <= item.place.start && item.place.start < item.place.end());
    SYNOD_CHECK(item.meta.size() <= 0xffff && item.meta.size() + kHeaderBytes <= item.place.size);
    previous = item.place.end();
  }
  SYNOD_CHECK(previous <= write->last_write.end());
  const Record summary = storage::Summarize(*write);
  const auto again = storage::ParseSummary(summary);
  SYNOD_CHECK(again && storage::Summarize(*again).value.view() == summary.value.view());
  return true;
}

// A data directory made from pieces. Each is a byte of flags and a write.
struct Image {
  static constexpr int kMaxWrites = 8;
  static constexpr std::uint8_t kStartsSegment = 1;
  static constexpr std::uint8_t kClosesSegment = 2;
  static constexpr std::uint8_t kKeepsHeader = 4;  // Otherwise its length and link are put right.
  static constexpr std::uint8_t kTorn = 8;
  static constexpr std::uint8_t kSummarizes = 16;  // It gets the true summary of the write before.
  static constexpr std::uint8_t kEndsDamaged = 32;

  explicit Image(std::string_view input) {
    Decoder in(input);
    for (int i = 0; i < kMaxWrites && !in.empty(); ++i) {
      const auto flags = in.Fixed<std::uint8_t>();
      Add(flags, std::string(TakePiece(in)));
    }
    for (const storage::Segment& segment : manifest.segments) {
      // The log closes segments in order, and at most two are open.
      const std::size_t later = manifest.segments.size() - segment.sequence;
      sound &= segment.closed || later == 0 || (later == 1 && !manifest.segments.back().closed);
    }
    files[std::string(storage::kManifestName)] = EncodeManifest(manifest);
  }

  void Add(std::uint8_t flags, std::string write) {
    if (manifest.segments.empty() || (flags & kStartsSegment) != 0) {
      manifest.segments.push_back({manifest.next_sequence++});
    }
    storage::Segment& segment = manifest.segments.back();
    const LogPosition at{segment.sequence, segment.size};
    write.resize(std::max(write.size(), kHeaderBytes));
    if ((flags & kSummarizes) != 0 && last) {
      write.insert(kHeaderBytes, WriteOf({storage::Summarize(*last)}).substr(kHeaderBytes));
    }
    const std::size_t size = write.size();
    if ((flags & kKeepsHeader) == 0) {
      Overwrite(write, 0, WriteHeader{0, write.size() - kHeaderBytes, end});
    }
    write = SealWrite(at, write);
    const std::optional<Records> decoded = storage::DecodeWrite(kSalt, at, Bytes(write));
    if ((flags & kTorn) != 0) write = FlipBit(write, 0);
    if ((flags & kEndsDamaged) != 0) write = FlipBit(write, 8 * size - 1);
    sound &= decoded && (flags & (kKeepsHeader | kTorn | kEndsDamaged)) == 0;
    last.reset();
    if (decoded) last = storage::DescribeWrite(at, end, 0, *decoded);
    for (const Record& record : decoded.value_or(Records())) {
      sound &= record.kind >= RecordKind::kEntry && record.kind <= RecordKind::kTrim;
      if (!storage::IsSummary(record)) records.push_back(record);
    }
    if (last && !last->items.empty() && storage::IsSummary(decoded.value_or(Records()).front())) {
      last->items.erase(last->items.begin());
    }
    files[storage::SegmentName(segment.sequence)] += write;
    segment = {segment.sequence, segment.size + write.size(), (flags & kClosesSegment) != 0};
    end = {segment.sequence, segment.size};
  }

  storage::Manifest manifest{.salt = kSalt};
  std::map<std::string, std::string> files;
  LogPosition end;
  std::optional<storage::Written> last;
  Records records;
  bool sound = true;  // A log could have written it.
};

// Opening, loading and closing need no clock and no other thread.
struct Standstill final : Clock, Executor, Logger {
  Time Now() const override { return {}; }
  std::chrono::system_clock::time_point WallTime() const override { return {}; }
  bool Post(Task&& /*task*/) override { return false; }
  void PostAfter(Duration /*delay*/, Task /*task*/) override {}
  void Log(LogLevel /*level*/, std::string_view /*message*/) override {}
};

Result<std::unique_ptr<Log>> OpenLog(EagerDisk& disk) {
  static auto still = std::make_shared<Standstill>();
  return Log::Open({.directory = "data", .segment_bytes = kBlockBytes},
                   {disk, *still, *still, *still, test::MapIndexOpener(disk.sim()),
                    Reporter(still, LogLevel::kWarning, ""), nullptr, nullptr});
}

// What `log` holds under the groups and keys of `records`.
Strings Answers(Log& log, const Records& records) {
  Strings answers;
  for (const Record& record : records) {
    const auto state = log.LoadState(record.group, record.key).value();
    const auto entries = log.LoadEntries({record.group, record.key, record.key, 1});
    SYNOD_CHECK(entries.ok() || entries.status().code() == StatusCode::kCorruption);
    if (!entries.ok()) SYNOD_CHECK(log.LoadMeta(record.group, record.key).ok());
    answers.push_back(Text(log.LoadTrim(record.group).value(), state ? "+" + *state : "-",
                           entries.ok() ? WriteOf(entries.value()) : "damaged"));
  }
  return answers;
}

// A sound log opens and equals a map. Any other is refused untouched, or opens and then gives the
// same answers after a rebuild of its index.
bool CheckLog(std::string_view input) {
  const Image image(input);
  EagerDisk disk;
  SYNOD_CHECK(disk.CreateDirectories("data").ok());
  for (const auto& [name, bytes] : image.files) disk.sim().SetContents("data/" + name, bytes);
  const auto log = OpenLog(disk);
  if (!log.ok()) {
    const StatusCode code = log.status().code();
    SYNOD_CHECK(!image.sound);
    SYNOD_CHECK(code == StatusCode::kCorruption || code == StatusCode::kUnsupported);
    for (const auto& [name, bytes] : image.files) {
      SYNOD_CHECK(disk.sim().Contents("data/" + name) == bytes);
    }
    return false;
  }
  const Strings answers = Answers(*log.value(), image.records);
  if (MapLog map; image.sound) {
    SYNOD_CHECK(map.Store(image.records).ok() && Answers(map, image.records) == answers);
  }
  SYNOD_CHECK(log.value()->Close().ok() && disk.Remove("data/index").ok());
  SYNOD_CHECK(Answers(*OpenLog(disk).value(), image.records) == answers);
  return true;
}

Result<std::vector<StoredGroup>> Recover(Records records) {
  MapLog log;
  SYNOD_CHECK(log.Store(std::move(records)).ok());
  test::SimFileSystem disk(1);
  return RecoverGroups(log, /*group_count=*/1, disk, "data/checkpoints");
}

// The records that a node would have written for `groups`, of which the first is fixed.
Records RecordsOf(const std::vector<StoredGroup>& groups) {
  Records records;
  for (std::uint64_t number = 0; const StoredGroup& group : groups) {
    if (number != 0) records.push_back(ArrivalRecord(number, group.id));
    ++number;
    Output output;
    if (group.membership.version != 0) output.membership = group.membership;
    output.promise = group.protocol.promised;
    output.votes = group.protocol.votes;
    output.mark = group.protocol.chosen;
    TakeRecords(group.id, output, records);
    records.push_back(CheckpointAsRecord(group.id, group.checkpoint.record));
    records.push_back(BaseRecord(group.id, group.protocol.chosen));
    records.push_back(VettingRecord(group.id, group.vetting));
  }
  return records;
}

// The input is records, each a kind, a group, a key and a piece of meta.
bool CheckGroups(std::string_view input) {
  Records records;
  for (Decoder in(input); !in.empty();) {
    records.push_back(
        {in.Fixed<RecordKind>(), GroupId{in.Varint()}, in.Varint(), std::string(TakePiece(in))});
  }
  const auto groups = Recover(records);
  if (!groups.ok()) {
    const StatusCode code = groups.status().code();
    SYNOD_CHECK(code == StatusCode::kCorruption || code == StatusCode::kUnsupported);
    return false;
  }
  for (const StoredGroup& group : groups.value()) {
    InstanceId previous = group.protocol.chosen.instance;
    for (const Vote& vote : group.protocol.votes) SYNOD_CHECK(vote.instance == ++previous);
  }
  const Records written = RecordsOf(groups.value());
  SYNOD_CHECK(WriteOf(RecordsOf(Recover(written).value())) == WriteOf(written));
  return true;
}

std::string GroupsSeed(const Records& records) {
  std::string seed;
  for (const Record& record : records) {
    PutFixed(seed, record.kind);
    PutVarint(seed, record.group.value());
    PutVarint(seed, record.key);
    seed += Piece(record.meta);
  }
  return seed;
}

std::string ImagePiece(std::uint8_t flags, const Records& records, LogPosition synced = {}) {
  return Text(RawBytes(flags), Piece(WriteOf(records, {}, synced)));
}

}  // namespace

std::vector<Parser> Parsers() {
  StoredGroup created{GroupId{7}, OneOfEachRole()};
  created.protocol.promised = kBallot;
  created.protocol.chosen = kMark;
  created.protocol.votes = {{6, kBallot, Value(std::string("value"))}, {7, kBallot, Value()}};
  const Records records = RecordsOf({StoredGroup{}, created});
  const Records trim{{RecordKind::kTrim, created.id, 6, ""}};
  const Records entry{{RecordKind::kEntry, created.id, 64, "meta", Value(std::string("v"))}};
  const Record summary = storage::Summarize(storage::DescribeWrite({1, 0}, {}, 0, records));
  constexpr std::uint8_t kSummarizes = Image::kSummarizes;
  return {{"write", CheckWrite, {WriteOf(records), WriteOf(trim), WriteOf({})}},
          {"summary", CheckSummary, {std::string(summary.value.view())}},
          {"log",
           CheckLog,
           {ImagePiece(0, records) + ImagePiece(0, trim) + ImagePiece(Image::kTorn, entry),
            ImagePiece(Image::kClosesSegment, entry) + ImagePiece(Image::kStartsSegment, trim) +
                ImagePiece(Image::kStartsSegment, {}),
            ImagePiece(Image::kTorn, records) + ImagePiece(0, {summary}),
            ImagePiece(Image::kEndsDamaged, records) +
                ImagePiece(kSummarizes | Image::kEndsDamaged | Image::kClosesSegment, entry) +
                ImagePiece(kSummarizes | Image::kStartsSegment | Image::kTorn, trim) +
                ImagePiece(kSummarizes | Image::kStartsSegment, {}),
            ImagePiece(Image::kKeepsHeader, entry) +
                ImagePiece(Image::kKeepsHeader | Image::kStartsSegment, trim, {1, kBlockBytes})}},
          {"groups", CheckGroups, {GroupsSeed(records)}}};
}

}  // namespace synod::fuzz
