// What an instance holds. docs/log-format.md gives the bytes.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/coding.h"
#include "base/wall_time.h"
#include "instance/context.h"
#include "synod/types.h"

namespace synod {

// The numbers are stored. The empty value is a no-op.
enum class BatchKind : std::uint8_t {
  kNoOp = 0,
  kRuns = 1,
  kTerm = 2,
  kChange = 3,
  kRaisedTerm = 4,       // A term record with a least term. Release 1.0 cannot read it.
  kRunsWithResults = 5,  // Its runs may be routed, and it ends in `result_bytes`. Likewise.
};

// One proposal.
struct Entry {
  Smid smid;
  std::optional<Term> if_term;
  std::string_view value;
};

// Proposals from one start of one node, with consecutive sequence numbers.
struct Run {
  NodeId origin;
  DirectoryId directory;
  std::uint64_t start_count = 0;
  std::uint64_t floor = 0;  // The origin had finished with every earlier sequence number.
  std::uint64_t first = 0;  // The sequence number of the first proposal.
  std::uint64_t count = 0;
  std::string_view entries{};

  // Not zero if the origin is no member, so that the replicas keep the results for it. As
  // ProtocolSettings::start there.
  StartId routed{};
};

// What one instance holds. It has views into the value from which it was parsed.
struct Batch {
  BatchKind kind = BatchKind::kNoOp;
  WallTime time{};
  Ballot ballot{};                // Of a term record.
  std::string_view runs{};        // For TakeRun. Their entries are not checked yet.
  std::string_view membership{};  // Of a change. It is not checked yet either.
  Term least_term{};              // Of a raised term record.

  // What the results of the request ids took at the master. Results may differ between replicas, so
  // all of them judge by this figure whether the table is full.
  std::uint64_t result_bytes = 0;

  bool opens_term() const { return kind == BatchKind::kTerm || kind == BatchKind::kRaisedTerm; }

  // A batch without runs has each replica take its digests. To release 1.0 it is a no-op.
  bool asks_for_digests() const { return kind == BatchKind::kRuns && runs.empty(); }
};

void PutBallot(std::string& out, const Ballot& ballot);
Ballot TakeBallot(Decoder& in);

// An encoded entry is this, followed by its value.
class EntryHeader {
 public:
  explicit EntryHeader(const Entry& entry);
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 3 * kMaxVarintBytes> bytes_{};
  std::size_t size_ = 0;
};

inline void TakeEntry(Decoder& in, Entry& entry) {
  entry.smid = Smid{in.Varint()};
  const std::uint64_t size_and_flag = in.Varint();
  entry.if_term.reset();
  if ((size_and_flag & 1) != 0) entry.if_term = Term{in.Varint()};
  entry.value = in.Take(size_and_flag >> 1);
}

inline Entry TakeEntry(Decoder& in) {
  Entry entry;
  TakeEntry(in, entry);
  return entry;
}

// To be followed by `entry_bytes` of encoded entries. Ignores `run.entries`.
void PutRunHeader(std::string& out, const Run& run, std::size_t entry_bytes);
Run TakeRun(Decoder& in);
bool HasItsEntries(const Run& run);  // Exactly those that it counts.

// Whether an encoded run is routed. It may still be malformed.
inline bool IsRouted(std::string_view run) { return run.starts_with('\0'); }

// Null unless `bytes` is one run with exactly the entries that it counts.
std::optional<Run> ParseRun(std::string_view bytes);

// To be followed by runs.
std::string StartBatch(WallTime time);
void EndBatchWithResults(std::string& batch, std::uint64_t result_bytes);  // After the runs.
std::string EncodeTermRecord(WallTime time, const Ballot& ballot, Term least = {});
std::string EncodeChangeRecord(WallTime time, const Membership& next);

// Null if the value is malformed or of a kind that this release does not know.
std::optional<Batch> ParseBatch(std::string_view value);

// Looks only at the kind, so the value may still be malformed.
bool IsChangeRecord(std::string_view value);

}  // namespace synod
