#include "group/format/batch.h"

#include <utility>

#include "group/format/membership_format.h"
#include "group/format/stored_time.h"

namespace synod {
namespace {

std::string EncodeHeader(BatchKind kind, WallTime time) {
  std::string out;
  PutFixed(out, kind);
  PutWallTime(out, time);
  return out;
}

}  // namespace

Run TakeRun(Decoder& in) {
  StartId routed;
  if (IsRouted(in.rest())) {
    in.Take(1);
    routed = StartId{in.Fixed<std::uint64_t>()};
    if (routed == StartId{}) in.Fail();
  }
  Run run{NodeId{in.Varint()}, DirectoryId{in.Fixed<std::uint64_t>()},
          in.Varint(),         in.Varint(),
          in.Varint(),         in.Varint()};
  run.entries = in.Take(in.Varint());
  run.routed = routed;
  // An origin of zero would be encoded as the byte that marks a routed run.
  if (run.origin == NodeId{}) in.Fail();
  return run;
}

void PutBallot(std::string& out, const Ballot& ballot) {
  PutVarint(out, ballot.membership_version);
  PutVarint(out, ballot.round);
  PutVarint(out, ballot.member.value());
  PutVarint(out, ballot.start_count);
}

Ballot TakeBallot(Decoder& in) {
  return {in.Varint(), in.Varint(), NodeId{in.Varint()}, in.Varint()};
}

EntryHeader::EntryHeader(const Entry& entry) {
  char* end = WriteVarint(bytes_.data(), entry.smid.value());
  end = WriteVarint(end, entry.value.size() << 1 | (entry.if_term ? 1 : 0));
  if (entry.if_term) end = WriteVarint(end, entry.if_term->value());
  size_ = end - bytes_.data();
}

void PutRunHeader(std::string& out, const Run& run, std::size_t entry_bytes) {
  if (run.routed != StartId{}) {
    out += '\0';  // No other run begins so, since there is no node 0.
    PutFixed(out, run.routed.value());
  }
  PutVarint(out, run.origin.value());
  PutFixed(out, run.directory.value());
  for (const std::uint64_t number :
       {run.start_count, run.floor, run.first, run.count, entry_bytes}) {
    PutVarint(out, number);
  }
}

bool HasItsEntries(const Run& run) {
  if (run.count > run.entries.size()) return false;
  Decoder entries(run.entries);
  for (std::uint64_t i = 0; i < run.count; ++i) TakeEntry(entries);
  return entries.finished();
}

std::optional<Run> ParseRun(std::string_view bytes) {
  Decoder in(bytes);
  const Run run = TakeRun(in);
  return in.finished() && HasItsEntries(run) ? std::optional(run) : std::nullopt;
}

std::string StartBatch(WallTime time) { return EncodeHeader(BatchKind::kRuns, time); }

void EndBatchWithResults(std::string& batch, std::uint64_t result_bytes) {
  batch.front() = static_cast<char>(BatchKind::kRunsWithResults);
  PutFixed(batch, result_bytes);
}

std::string EncodeTermRecord(WallTime time, const Ballot& ballot, Term least) {
  std::string out = EncodeHeader(least == Term{} ? BatchKind::kTerm : BatchKind::kRaisedTerm, time);
  PutBallot(out, ballot);
  if (least != Term{}) PutVarint(out, least.value());
  return out;
}

std::string EncodeChangeRecord(WallTime time, const Membership& next) {
  return EncodeHeader(BatchKind::kChange, time) + EncodeMembership(next);
}

std::optional<Batch> ParseBatch(std::string_view value) {
  Batch batch;
  if (value.empty()) return batch;
  Decoder in(value);
  batch.kind = in.Fixed<BatchKind>();
  batch.time = TakeWallTime(in);
  if (batch.opens_term()) {
    batch.ballot = TakeBallot(in);
    if (batch.kind == BatchKind::kRaisedTerm) batch.least_term = Term{in.Varint()};
  } else if (batch.kind == BatchKind::kRuns) {
    batch.runs = in.rest();
    while (!in.empty()) TakeRun(in);
  } else if (batch.kind == BatchKind::kRunsWithResults) {
    batch.runs = in.Take(in.rest().size() - sizeof batch.result_bytes);
    batch.result_bytes = in.Fixed<std::uint64_t>();
    Decoder runs(batch.runs);
    while (!runs.empty()) TakeRun(runs);
    if (!runs.ok()) return std::nullopt;
  } else if (batch.kind == BatchKind::kChange) {
    batch.membership = in.Take(in.rest().size());
  } else {
    return std::nullopt;
  }
  if (!in.finished()) return std::nullopt;
  return batch;
}

bool IsChangeRecord(std::string_view value) {
  return Decoder(value).Fixed<BatchKind>() == BatchKind::kChange;
}

}  // namespace synod
