#include "node/datadir/group_records.h"

#include <limits>
#include <set>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"
#include "group/format/batch.h"
#include "group/format/membership_format.h"

namespace synod {
namespace {

// Its state records list the created groups.
constexpr GroupId kArrivals{std::numeric_limits<std::uint64_t>::max() - 1};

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

Vetting TakeVetting(Decoder& in) { return in.Varint() != 0 ? Vetting::kDone : Vetting::kPending; }

GroupId TakeGroupId(Decoder& in) { return GroupId{in.Fixed<std::uint64_t>()}; }

// The record's checksum has held, so this is no damage, and must not get the log set aside.
Status Malformed(GroupId group) {
  return Error(StatusCode::kUnsupported, "a record of group ", group,
               " is malformed, or was written by a later release");
}

template <typename T>
Result<T> Decode(GroupId group, const std::string& bytes, T (*take)(Decoder&)) {
  Decoder in(bytes);
  T decoded = take(in);
  if (in.finished()) return decoded;
  return Malformed(group);
}

template <typename T>
Result<T> LoadState(Log& log, GroupId group, std::uint64_t key, T (*take)(Decoder&)) {
  SYNOD_ASSIGN_OR_RETURN(const auto bytes, log.LoadState(group, key));
  return bytes ? Decode(group, *bytes, take) : T{};
}

Result<StoredCheckpoint> LoadCheckpoint(Log& log, GroupId group, GroupId entries, FileSystem& files,
                                        const std::string& directory) {
  StoredCheckpoint stored;
  SYNOD_ASSIGN_OR_RETURN(stored.record,
                         LoadState(log, group, kCheckpointKey, TakeCheckpointRecord));
  SYNOD_ASSIGN_OR_RETURN(stored.trimmed, log.LoadTrim(entries));
  if (!stored.record.name.empty()) {
    auto loaded = Checkpoint::Load(files, directory, stored.record);
    if (loaded.status().code() == StatusCode::kCorruption) {
      // Rare: a start finds the manifest of a checkpoint damaged.
      stored.lost = loaded.status();
      return stored;
    }
    SYNOD_ASSIGN_OR_RETURN(stored.checkpoint, std::move(loaded));
  }
  const std::vector<ApplyState> replay_points = stored.ReplayPoints();
  if (replay_points.empty() || replay_points.front().mark.instance != stored.trimmed ||
      (!stored.checkpoint && stored.trimmed != 0)) {
    return Error(StatusCode::kCorruption, "group ", group, " is trimmed through instance ",
                 stored.trimmed, ", which its checkpoint does not cover");
  }
  return stored;
}

// If the ballot of a damaged vote is lost too, the promise bounds it.
Result<Vote> LoadLostVote(Log& log, GroupId group, InstanceId instance, const Ballot& promised) {
  SYNOD_ASSIGN_OR_RETURN(const std::optional<std::string> meta, log.LoadMeta(group, instance));
  Vote vote{instance, promised, Value(), /*lost=*/true};
  if (meta) {
    SYNOD_ASSIGN_OR_RETURN(vote.ballot, Decode(group, *meta, TakeBallot));
  }
  return vote;
}

Result<Recovered> LoadProtocol(Log& log, GroupId group, GroupId log_id,
                               const StoredCheckpoint& stored) {
  constexpr std::uint64_t kAll = std::numeric_limits<std::uint64_t>::max();
  constexpr std::size_t kMaxVotes = 4096;  // Far beyond any window. A storage may fail every read.
  Recovered recovered;
  SYNOD_ASSIGN_OR_RETURN(recovered.promised, LoadState(log, group, kPromiseKey, TakeBallot));
  SYNOD_ASSIGN_OR_RETURN(recovered.chosen, LoadState(log, group, kMarkKey, TakeMark));
  // A checkpoint from a peer is stored before the mark moves.
  SYNOD_ASSIGN_OR_RETURN(Mark base, LoadState(log, group, kBaseKey, TakeMark));
  if (stored.checkpoint) base = stored.checkpoint->apply_state().mark;
  if (base.instance > recovered.chosen.instance) {
    // Rare: a start finds the checkpoint ahead of the mark.
    recovered.chosen = base;
  }
  if (recovered.chosen.instance < stored.trimmed) return stored.lost;
  for (;;) {
    const InstanceId next = recovered.chosen.instance + recovered.votes.size() + 1;
    Result<std::vector<Record>> entries = log.LoadEntries({log_id, next, kAll, kAll});
    if (entries.status().code() == StatusCode::kCorruption && recovered.votes.size() < kMaxVotes) {
      // Rare: a start finds a vote damaged.
      SYNOD_ASSIGN_OR_RETURN(recovered.votes.emplace_back(),
                             LoadLostVote(log, log_id, next, recovered.promised));
      continue;
    }
    SYNOD_RETURN_IF_ERROR(entries.status());
    if (entries.value().empty()) return recovered;
    for (Record& entry : entries.value()) {
      SYNOD_ASSIGN_OR_RETURN(const Ballot ballot, Decode(group, entry.meta, TakeBallot));
      recovered.votes.push_back({entry.key, ballot, std::move(entry.value)});
    }
  }
}

Result<StoredGroup> LoadGroup(Log& log, GroupId id, FileSystem& files,
                              const std::string& checkpoint_directory) {
  StoredGroup group{id};
  SYNOD_ASSIGN_OR_RETURN(const auto bytes, log.LoadState(id, kMembershipKey));
  if (bytes) {
    std::optional<Membership> membership = DecodeMembershipOf(id, *bytes);
    if (!membership) return Malformed(id);
    group.membership = *std::move(membership);
  }
  if (group.membership.destroyed()) return group;
  if (bytes) {
    SYNOD_ASSIGN_OR_RETURN(group.departure, LoadState(log, id, kDepartureKey, TakeDeparture));
  }
  // A custom storage repeats a trim that a crash has interrupted only if it is asked about it.
  if (group.departure.version != 0) {
    SYNOD_RETURN_IF_ERROR(log.LoadTrim(group.departure.former_log).status());
  }
  SYNOD_ASSIGN_OR_RETURN(group.checkpoint,
                         LoadCheckpoint(log, id, group.log(), files, checkpoint_directory));
  SYNOD_ASSIGN_OR_RETURN(group.protocol, LoadProtocol(log, id, group.log(), group.checkpoint));
  SYNOD_ASSIGN_OR_RETURN(group.vetting, LoadState(log, id, kVettingKey, TakeVetting));
  SYNOD_ASSIGN_OR_RETURN(group.state, LoadState(log, id, kStateKey, TakeStateRecord));
  if (group.vetting == Vetting::kNotBegun && group.used()) group.vetting = Vetting::kDone;
  return group;
}

}  // namespace

void TakeRecords(GroupId group, Output& output, std::vector<Record>& records) {
  if (output.membership) {
    records.push_back(
        {RecordKind::kState, group, kMembershipKey, EncodeMembership(*output.membership)});
  }
  if (output.promise) {
    records.push_back({RecordKind::kState, group, kPromiseKey, Encode(*output.promise)});
  }
  for (Vote& vote : output.votes) {
    records.push_back(
        {RecordKind::kEntry, group, vote.instance, Encode(vote.ballot), std::move(vote.value)});
  }
  if (output.mark) records.push_back({RecordKind::kState, group, kMarkKey, Encode(*output.mark)});
}

Record CheckpointAsRecord(GroupId group, const CheckpointRecord& checkpoint) {
  std::string meta;
  PutFixed(meta, checkpoint.digest);
  PutVarint(meta, checkpoint.received);
  PutVarint(meta, checkpoint.name.size());
  return {RecordKind::kState, group, kCheckpointKey, meta + checkpoint.name};
}

Record ChosenRecord(GroupId group, InstanceId instance, Value value) {
  return {RecordKind::kEntry, group, instance, Encode(Ballot{}), std::move(value)};
}

Record BaseRecord(GroupId group, const Mark& mark) {
  return {RecordKind::kState, group, kBaseKey, Encode(mark)};
}

Record VettingRecord(GroupId group, Vetting vetting) {
  return {RecordKind::kState, group, kVettingKey,
          std::string(1, vetting == Vetting::kDone ? 1 : 0)};
}

Record StateAsRecord(GroupId group, const StateRecord& state) {
  std::string meta;
  PutVarint(meta, state.honored_skips);
  return {RecordKind::kState, group, kStateKey, meta + state.quarantine};
}

Mark TakeMark(Decoder& in) { return {in.Varint(), in.Fixed<std::uint64_t>()}; }

CheckpointRecord TakeCheckpointRecord(Decoder& in) {
  CheckpointRecord record;
  record.digest = in.Fixed<std::uint64_t>();
  record.received = in.Varint();
  record.name = in.Take(in.Varint());
  return record;
}

StateRecord TakeStateRecord(Decoder& in) {
  return {in.Varint(), std::string(in.Take(in.rest().size()))};
}

Record DepartureRecord(GroupId group, const Departure& departure) {
  std::string meta;
  PutVarint(meta, departure.version);
  PutFixed(meta, departure.log.value());
  PutFixed(meta, departure.former_log.value());
  PutFixed(meta, departure.files);
  return {RecordKind::kState, group, kDepartureKey, std::move(meta)};
}

Departure TakeDeparture(Decoder& in) {
  return {in.Varint(), TakeGroupId(in), TakeGroupId(in), in.Fixed<MachineFiles>()};
}

void AddDepartureRecords(GroupId group, const Membership& last, const Departure& departure,
                         std::vector<Record>& records) {
  Output blank;
  blank.membership = last;
  blank.promise = Ballot{};
  blank.mark = Mark{};
  TakeRecords(group, blank, records);
  records.push_back(BaseRecord(group, {}));
  records.push_back(DepartureRecord(group, departure));
  if (departure.files == MachineFiles::kNone) records.push_back(StateAsRecord(group, {}));
}

Record ArrivalRecord(std::uint64_t number, GroupId group) {
  return {RecordKind::kState, kArrivals, number, std::string(RawBytes(group.value()))};
}

Result<std::vector<StoredGroup>> RecoverGroups(Log& log, std::uint64_t group_count,
                                               FileSystem& files,
                                               const std::string& checkpoint_directory) {
  SYNOD_RETURN_IF_ERROR(files.CreateDirectories(checkpoint_directory));
  // A process that was killed may have made it and not synced its name.
  SYNOD_RETURN_IF_ERROR(files.SyncDirectory(ParentOf(checkpoint_directory)));
  SYNOD_ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(checkpoint_directory));
  std::set<std::string> unused(names.begin(), names.end());
  std::vector<StoredGroup> groups;
  for (std::uint64_t index = 0;; ++index) {
    GroupId id{index};
    if (index >= group_count) {
      SYNOD_ASSIGN_OR_RETURN(id, LoadState(log, kArrivals, index - group_count + 1, TakeGroupId));
      if (id == GroupId{}) break;
    }
    SYNOD_ASSIGN_OR_RETURN(groups.emplace_back(), LoadGroup(log, id, files, checkpoint_directory));
    if (groups.back().membership.destroyed() || groups.back().departed()) continue;
    if (!unused.empty()) unused.erase(JournalName(id));
    StoredCheckpoint& stored = groups.back().checkpoint;
    unused.erase(stored.record.name);
    stored.has_incoming = unused.erase(IncomingName(id, stored.record)) != 0;
  }
  for (const std::string& name : unused) {
    SYNOD_RETURN_IF_ERROR(files.Remove(Text(checkpoint_directory, "/", name)));
  }
  return groups;
}

}  // namespace synod
