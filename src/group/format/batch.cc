#include "group/format/batch.h"

#include <utility>

#include "group/format/membership_format.h"

namespace synod {
namespace {

std::string EncodeHeader(BatchKind kind, WallTime time) {
  std::string out;
  PutFixed(out, kind);
  PutFixed<std::int64_t>(out, std::chrono::nanoseconds(time.time_since_epoch()).count());
  return out;
}

}  // namespace

Run TakeRun(Decoder& in) {
  Run run{NodeId{in.Varint()}, DirectoryId{in.Fixed<std::uint64_t>()},
          in.Varint(),         in.Varint(),
          in.Varint(),         in.Varint()};
  run.entries = in.Take(in.Varint());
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

std::string EncodeEntry(const Entry& entry) {
  std::string header;
  PutVarint(header, entry.smid.value());
  PutVarint(header, entry.value.size() << 1 | (entry.if_term ? 1 : 0));
  if (entry.if_term) PutVarint(header, entry.if_term->value());
  std::string out;
  out.reserve(header.size() + entry.value.size());
  out += header;
  out += entry.value;
  return out;
}

Entry TakeEntry(Decoder& in) {
  Entry entry;
  entry.smid = Smid{in.Varint()};
  const std::uint64_t size_and_flag = in.Varint();
  if ((size_and_flag & 1) != 0) entry.if_term = Term{in.Varint()};
  entry.value = in.Take(size_and_flag >> 1);
  return entry;
}

void PutRunHeader(std::string& out, const Run& run, std::size_t entry_bytes) {
  PutVarint(out, run.origin.value());
  PutFixed(out, run.directory.value());
  for (const std::uint64_t number :
       {run.start_count, run.floor, run.first, run.count, entry_bytes}) {
    PutVarint(out, number);
  }
}

std::optional<Run> ParseRun(std::string_view bytes) {
  Decoder in(bytes);
  const Run run = TakeRun(in);
  if (!in.finished() || run.count > run.entries.size()) return std::nullopt;
  Decoder entries(run.entries);
  for (std::uint64_t i = 0; i < run.count; ++i) TakeEntry(entries);
  return entries.finished() ? std::optional(run) : std::nullopt;
}

std::string StartBatch(WallTime time) { return EncodeHeader(BatchKind::kRuns, time); }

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
  batch.time = WallTime(std::chrono::nanoseconds(in.Fixed<std::int64_t>()));
  if (batch.opens_term()) {
    batch.ballot = TakeBallot(in);
    if (batch.kind == BatchKind::kRaisedTerm) batch.least_term = Term{in.Varint()};
  } else if (batch.kind == BatchKind::kRuns) {
    while (!in.empty()) batch.runs.push_back(TakeRun(in));
  } else if (batch.kind == BatchKind::kChange) {
    batch.membership = in.Take(in.rest().size());
  } else {
    return std::nullopt;
  }
  if (!in.finished()) return std::nullopt;
  return batch;
}

ChosenValue ParseChosen(Value value) {
  const std::string_view bytes = value.view();
  return {std::move(value), ParseBatch(bytes)};
}

bool IsChangeRecord(std::string_view value) {
  return Decoder(value).Fixed<BatchKind>() == BatchKind::kChange;
}

}  // namespace synod
