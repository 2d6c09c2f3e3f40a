#include "node/backup/survey.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/format/membership_format.h"
#include "node/datadir/recovery.h"
#include "storage/file_names.h"

namespace synod::offline {
namespace {

// False if the record is malformed.
bool TakeState(const Record& record, GroupSurvey& group) {
  Decoder in(record.meta);
  switch (record.key) {
    case kPromiseKey:
      group.promised = TakeBallot(in);
      return in.finished();
    case kMarkKey:
      group.mark = TakeMark(in);
      return in.finished();
    case kBaseKey:
      group.base = TakeMark(in);
      return in.finished();
    case kCheckpointKey:
      group.stored.record = TakeCheckpointRecord(in);
      return in.finished();
    case kStateKey:
      group.state = TakeStateRecord(in);
      return in.finished();
    case kDepartureKey:
      group.departure = TakeDeparture(in);
      return in.finished();
    case kMembershipKey:
      group.membership = DecodeMembership(record.meta).value_or(Membership());
      return group.membership.version != 0;
    default:
      return true;  // The record says nothing of the group's values.
  }
}

// An entry that is known only from a summary gets a place without size.
EntryPlace PlaceOf(const Record& entry, const storage::Place& place, bool from_summary) {
  Decoder meta(entry.meta);
  const std::optional<Batch> batch = ParseBatch(entry.value.view());
  const bool change = batch && batch->kind == BatchKind::kChange;
  return {entry.key,
          entry.value.digest(),
          {place.start, from_summary ? 0 : place.size},
          TakeBallot(meta),
          change ? DecodeMembership(batch->membership).value_or(Membership()).version : 0};
}

void KeepLiveEntries(GroupSurvey& group) {
  auto& entries = group.entries;
  std::erase_if(entries, [&](const EntryPlace& e) { return e.instance <= group.stored.trimmed; });
  // Of the entries at one instance, the last in the log comes first, and a record before its
  // summary.
  std::ranges::sort(entries, [](const EntryPlace& a, const EntryPlace& b) {
    return std::tie(a.instance, b.place.start, b.place.size) <
           std::tie(b.instance, a.place.start, a.place.size);
  });
  entries.erase(std::ranges::unique(entries, {}, &EntryPlace::instance).begin(), entries.end());
  for (const EntryPlace& entry : entries) {
    if (entry.place.size == 0) group.lost.insert(entry.instance);
  }
  std::erase_if(entries, [](const EntryPlace& entry) { return entry.place.size == 0; });
}

class Surveyor {
 public:
  Surveyor(const StoredLog& log, std::optional<GroupId> only) : log_(log), only_(only) {}

  Result<Survey> Run(const ScanProgress& progress) {
    Status taken;
    const auto take = [&](const Record& record, const storage::Place& place, bool from_summary) {
      if (taken.ok()) taken = Take(record, place, from_summary);
    };
    SYNOD_ASSIGN_OR_RETURN(const std::vector<Finding> found, ScanLog(log_, take, progress));
    SYNOD_RETURN_IF_ERROR(taken);
    survey_.findings.insert(survey_.findings.begin(), found.begin(), found.end());
    if (!survey_.identity && survey_.records > 0) {
      survey_.findings.push_back({Finding::Kind::kDamage, "the log holds no identity"});
    }
    GiveLogsToTheirGroups();
    const std::uint64_t fixed = survey_.identity ? survey_.identity->group_count : 0;
    for (std::uint64_t id = 0; id < fixed; ++id) {
      GroupSurvey* const group = Find(GroupId{id});
      if (group != nullptr && group->membership.version == 0) {
        group->membership = FoundersOf(*survey_.identity);
      }
    }
    for (auto& [id, group] : survey_.groups) {
      KeepLiveEntries(group);
      SYNOD_RETURN_IF_ERROR(LoadCheckpoint(group.stored));
    }
    return std::move(survey_);
  }

 private:
  static bool IsLaterLog(GroupId id) { return id >= kFirstLaterLog && id < kFirstCreatedGroup; }

  GroupSurvey* Find(GroupId id) {
    return only_ && id != *only_ && !IsLaterLog(id) ? nullptr : &survey_.groups[id];
  }

  // The entries of a group that has once left the node are under another id: see LogIds.
  void GiveLogsToTheirGroups() {
    for (auto& [id, group] : survey_.groups) {
      if (group.departure.version == 0) continue;
      const auto log = survey_.groups.find(group.departure.log);
      const bool found = IsLaterLog(group.departure.log) && log != survey_.groups.end();
      group.entries = found ? std::move(log->second.entries) : std::deque<EntryPlace>();
      group.stored.trimmed = found ? log->second.stored.trimmed : 0;
    }
    std::erase_if(survey_.groups, [](const auto& entry) { return IsLaterLog(entry.first); });
  }

  Status Take(const Record& record, const storage::Place& place, bool from_summary) {
    if (!from_summary) ++survey_.records;
    if (record.group == kNodeGroup && record.key == 1) {
      SYNOD_ASSIGN_OR_RETURN(survey_.identity, ParseIdentity(record.meta, log_.directory()));
    }
    // The node's own records come after all groups. A created group is known by its membership.
    GroupSurvey* const group = record.group > kLastCreatedGroup ? nullptr : Find(record.group);
    if (group == nullptr) return Status::Ok();
    if (record.kind == RecordKind::kEntry) {
      group->entries.push_back(PlaceOf(record, place, from_summary));
    } else if (record.kind == RecordKind::kTrim) {
      group->stored.trimmed = std::max(group->stored.trimmed, record.key);
    } else if (record.kind != RecordKind::kState) {
      return Error(StatusCode::kUnsupported, log_.directory(), " holds a record of kind ",
                   static_cast<int>(record.kind), ", which this release does not know");
    } else if (!TakeState(record, *group)) {
      survey_.findings.push_back({Finding::Kind::kDamage,
                                  Text("a record of group ", record.group, " is malformed"),
                                  storage::SegmentName(place.start.segment), place.start.offset});
    }
    return Status::Ok();
  }

  Status LoadCheckpoint(StoredCheckpoint& stored) {
    if (stored.record.name.empty()) return Status::Ok();
    auto loaded =
        Checkpoint::Load(log_.files(), CheckpointDirectory(log_.directory()), stored.record);
    if (loaded.status().code() == StatusCode::kCorruption) {
      survey_.findings.push_back({Finding::Kind::kDamage, "it is missing, or fails its checksum",
                                  Text(kCheckpointsName, "/", stored.record.name, "/manifest")});
      return Status::Ok();
    }
    SYNOD_ASSIGN_OR_RETURN(stored.checkpoint, std::move(loaded));
    return Status::Ok();
  }

  const StoredLog& log_;
  const std::optional<GroupId> only_;
  Survey survey_;
};

}  // namespace

const EntryPlace* GroupSurvey::Find(InstanceId instance) const {
  const auto found = std::ranges::lower_bound(entries, instance, {}, &EntryPlace::instance);
  return found != entries.end() && found->instance == instance ? &*found : nullptr;
}

InstanceId GroupSurvey::checkpoint_instance() const {
  return stored.checkpoint ? stored.checkpoint->instance() : 0;
}

InstanceId GroupSurvey::chosen() const {
  return std::max({mark.instance, base.instance, checkpoint_instance()});
}

InstanceId GroupSurvey::accepted() const {
  return std::max(checkpoint_instance(), entries.empty() ? 0 : entries.back().instance);
}

std::optional<ApplyState> GroupSurvey::FirstApplyState() const {
  std::vector<ApplyState> replay_points = stored.ReplayPoints();
  if (replay_points.empty() || replay_points.front().mark.instance != stored.trimmed)
    return std::nullopt;
  return std::move(replay_points.front());
}

std::size_t Survey::damage_count() const {
  return std::ranges::count(findings, Finding::Kind::kDamage, &Finding::kind);
}

Result<Survey> TakeSurvey(const StoredLog& log, std::optional<GroupId> only,
                          const ScanProgress& progress) {
  return Surveyor(log, only).Run(progress);
}

}  // namespace synod::offline
