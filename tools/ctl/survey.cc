#include "ctl/survey.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "ctl/failure.h"
#include "group/membership_format.h"
#include "node/identity.pb.h"
#include "storage/file_names.h"

namespace synod::ctl {
namespace {

// docs/log-format.md gives these.
constexpr GroupId kIdentityGroup{std::numeric_limits<std::uint64_t>::max()};
constexpr GroupId kArrivalGroup{std::numeric_limits<std::uint64_t>::max() - 1};
enum class StateKey : std::uint64_t { kPromise = 1, kMark, kCheckpoint, kMembership };

Identity IdentityIn(const Record& record, const std::string& directory) {
  stored::Identity in;
  if (!in.ParseFromString(record.meta) || in.format_version() != 1) {
    Require(Error(StatusCode::kUnsupported, directory, " holds records of a format that this ",
                  "release does not read"));
  }
  Identity identity{in.cluster_name(), NodeId{in.node()}, DirectoryId{in.directory()},
                    in.group_count(), in.start_count()};
  for (const auto& seat : in.roster()) identity.roster.emplace(seat.node(), seat.directory());
  for (const auto& peer : in.addresses()) identity.addresses.emplace(peer.node(), peer.address());
  return identity;
}

// False if it is malformed.
bool TakeState(const Record& record, GroupSurvey& group) {
  Decoder in(record.meta);
  switch (static_cast<StateKey>(record.key)) {
    case StateKey::kPromise:
      group.promised = TakeBallot(in);
      return in.finished();
    case StateKey::kMark:
      group.mark = {in.Varint(), in.Fixed<std::uint64_t>()};
      return in.finished();
    case StateKey::kCheckpoint:
      group.stored.record.digest = in.Fixed<std::uint64_t>();
      group.stored.record.received = in.Varint();
      group.stored.record.name = in.Take(in.Varint());
      return in.finished();
    case StateKey::kMembership:
      group.membership = DecodeMembership(record.meta).value_or(Membership());
      return group.membership.version != 0;
  }
  return true;  // A start ignores it too.
}

void KeepLiveEntries(GroupSurvey& group) {
  auto& entries = group.entries;
  std::erase_if(entries, [&](const EntryPlace& e) { return e.instance <= group.stored.trimmed; });
  // Of those with one instance, the last in the log comes first.
  std::ranges::sort(entries, [](const EntryPlace& a, const EntryPlace& b) {
    return a.instance != b.instance ? a.instance < b.instance : a.place.start > b.place.start;
  });
  entries.erase(std::ranges::unique(entries, {}, &EntryPlace::instance).begin(), entries.end());
}

class Surveyor {
 public:
  Surveyor(StoredLog& log, std::optional<GroupId> only) : log_(log), only_(only) {}

  Survey Run(Console& console) {
    const std::vector<Finding> found = log_.Scan(
        [this](const Record& record, const storage::Place& place) { Take(record, place); },
        console);
    survey_.findings.insert(survey_.findings.begin(), found.begin(), found.end());
    if (!survey_.identity && survey_.records > 0) {
      survey_.findings.push_back({Finding::Kind::kDamage, "the log holds no identity"});
    }
    const std::uint64_t fixed = survey_.identity ? survey_.identity->group_count : 0;
    for (std::uint64_t id = 0; id < fixed; ++id) {
      GroupSurvey* const group = Find(GroupId{id});
      if (group != nullptr && group->membership.version == 0) {
        group->membership = FoundersOf(*survey_.identity);
      }
    }
    for (auto& [id, group] : survey_.groups) {
      KeepLiveEntries(group);
      LoadCheckpoint(group.stored);
    }
    return std::move(survey_);
  }

 private:
  GroupSurvey* Find(GroupId id) { return only_ && id != *only_ ? nullptr : &survey_.groups[id]; }

  void Take(const Record& record, const storage::Place& place) {
    ++survey_.records;
    if (record.group == kArrivalGroup) return;  // A created group has a membership too.
    if (record.group == kIdentityGroup) {
      if (record.key == 1) survey_.identity = IdentityIn(record, log_.directory());
      return;
    }
    GroupSurvey* const group = Find(record.group);
    if (group == nullptr) return;
    if (record.kind == RecordKind::kEntry) {
      group->entries.push_back({record.key, record.value.digest(), place});
    } else if (record.kind == RecordKind::kTrim) {
      group->stored.trimmed = std::max(group->stored.trimmed, record.key);
    } else if (record.kind != RecordKind::kState) {
      Require(Error(StatusCode::kUnsupported, log_.directory(), " holds a record of kind ",
                    static_cast<int>(record.kind), ", which this release does not know"));
    } else if (!TakeState(record, *group)) {
      survey_.findings.push_back({Finding::Kind::kDamage,
                                  Text("a record of group ", record.group, " is malformed"),
                                  storage::SegmentName(place.start.segment), place.start.offset});
    }
  }

  void LoadCheckpoint(StoredCheckpoint& stored) {
    if (stored.record.name.empty()) return;
    auto loaded = Checkpoint::Load(log_.files(), log_.directory() + "/checkpoints", stored.record);
    if (loaded.status().code() != StatusCode::kCorruption) {
      stored.checkpoint = Require(std::move(loaded));
      return;
    }
    survey_.findings.push_back({Finding::Kind::kDamage, "it is missing, or fails its checksum",
                                Text("checkpoints/", stored.record.name, "/manifest")});
  }

  StoredLog& log_;
  const std::optional<GroupId> only_;
  Survey survey_;
};

}  // namespace

InstanceId GroupSurvey::checkpoint_instance() const {
  return stored.checkpoint ? stored.checkpoint->instance() : 0;
}

InstanceId GroupSurvey::chosen() const { return std::max(mark.instance, checkpoint_instance()); }

InstanceId GroupSurvey::accepted() const {
  return std::max(checkpoint_instance(), entries.empty() ? 0 : entries.back().instance);
}

std::optional<Ledger> GroupSurvey::FirstLedger() const {
  std::vector<Ledger> waypoints = stored.Waypoints();
  if (waypoints.empty() || waypoints.front().mark.instance != stored.trimmed) return std::nullopt;
  return std::move(waypoints.front());
}

std::size_t Survey::damage_count() const {
  return std::ranges::count(findings, Finding::Kind::kDamage, &Finding::kind);
}

Survey TakeSurvey(StoredLog& log, std::optional<GroupId> only, Console& console) {
  return Surveyor(log, only).Run(console);
}

}  // namespace synod::ctl
