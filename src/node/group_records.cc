#include "node/group_records.h"

#include <limits>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"
#include "group/batch.h"

namespace synod {
namespace {

// The keys of a group's state records.
constexpr std::uint64_t kPromiseKey = 1;
constexpr std::uint64_t kMarkKey = 2;

std::string Encode(const Ballot& ballot) {
  std::string out;
  PutBallot(out, ballot);
  return out;
}

std::string Encode(const Mark& mark) {
  std::string out;
  PutVarint(out, mark.instance);
  PutFixed(out, mark.checksum);
  return out;
}

Mark TakeMark(Decoder& in) { return {in.Varint(), in.Fixed<std::uint64_t>()}; }

template <typename T>
Result<T> Decode(GroupId group, const std::string& bytes, T (*take)(Decoder&)) {
  Decoder in(bytes);
  T decoded = take(in);
  if (in.finished()) return decoded;
  return Error(StatusCode::kCorruption, "the log holds a malformed record of group ", group);
}

template <typename T>
Result<T> LoadState(Log& log, GroupId group, std::uint64_t key, T (*take)(Decoder&)) {
  SYNOD_ASSIGN_OR_RETURN(const auto bytes, log.LoadState(group, key));
  return bytes ? Decode(group, *bytes, take) : T{};
}

}  // namespace

void TakeRecords(GroupId group, Output& output, std::vector<Record>& records) {
  if (output.promise) {
    records.push_back({RecordKind::kState, group, kPromiseKey, Encode(*output.promise)});
  }
  for (Vote& vote : output.votes) {
    records.push_back(
        {RecordKind::kEntry, group, vote.instance, Encode(vote.ballot), std::move(vote.value)});
  }
  if (output.mark) records.push_back({RecordKind::kState, group, kMarkKey, Encode(*output.mark)});
}

Result<Recovered> RecoverGroup(Log& log, GroupId group) {
  constexpr std::uint64_t kAll = std::numeric_limits<std::uint64_t>::max();
  Recovered recovered;
  SYNOD_ASSIGN_OR_RETURN(recovered.promised, LoadState(log, group, kPromiseKey, TakeBallot));
  SYNOD_ASSIGN_OR_RETURN(recovered.chosen, LoadState(log, group, kMarkKey, TakeMark));
  SYNOD_ASSIGN_OR_RETURN(std::vector<Record> entries,
                         log.LoadEntries({group, recovered.chosen.instance + 1, kAll, kAll}));
  for (Record& entry : entries) {
    SYNOD_ASSIGN_OR_RETURN(const Ballot ballot, Decode(group, entry.meta, TakeBallot));
    recovered.votes.push_back({entry.key, ballot, std::move(entry.value)});
  }
  return recovered;
}

}  // namespace synod
