#include "node/datadir/lineage.h"

#include <algorithm>

#include "base/check.h"
#include "base/coding.h"
#include "node/datadir/identity.pb.h"

namespace synod {
namespace {

constexpr std::uint64_t kLineageKey = 2;
constexpr std::uint64_t kProgressKey = 3;
constexpr std::uint64_t kSightingsKey = 4;
constexpr std::size_t kMaxStarts = 256;
constexpr std::size_t kMaxReasonLength = 4096;

// The record's checksum has held, so this is no damage.
Status MalformedLineage() {
  return {StatusCode::kUnsupported,
          "the data directory's lineage is malformed, or was written by a later release"};
}

Result<Lineage> LoadLineage(Log& log) {
  SYNOD_ASSIGN_OR_RETURN(const auto bytes, log.LoadState(kNodeGroup, kLineageKey));
  SYNOD_ASSIGN_OR_RETURN(const auto progress, log.LoadState(kNodeGroup, kProgressKey));
  stored::Lineage in;
  if (bytes && !in.ParseFromString(*bytes)) return MalformedLineage();
  Lineage lineage{.directory = DirectoryId{in.directory()},
                  .progress = progress ? Decoder(*progress).Varint() : 0,
                  .fingerprint = in.fingerprint(),
                  .founded_at = in.founded_at(),
                  .old_copy = in.old_copy(),
                  .fork = in.fork()};
  for (const stored::Lineage::Start& start : in.starts()) {
    lineage.starts.push_back({start.count(), StartId{start.id()}, start.progress()});
  }
  return lineage;
}

// Makes room for a start. One without a stamp goes first, since no peer remembers it. So a crash
// loop does not move the oldest start, before which Includes has to believe any sighting.
void ForgetAStart(Lineage& lineage) {
  std::vector<Lineage::Start>& starts = lineage.starts;
  auto forgotten = starts.begin();
  for (auto start = starts.begin() + 1; start != starts.end(); ++start) {
    const std::uint64_t reached = start + 1 == starts.end() ? lineage.progress : start[1].progress;
    if (reached != start->progress) continue;
    forgotten = start;
    break;
  }
  starts.erase(forgotten);
}

}  // namespace

bool Lineage::Includes(const Sighting& sighting) const {
  if (sighting.directory != directory) return true;
  const auto found = std::ranges::find(starts.rbegin(), starts.rend(), sighting.start, &Start::id);
  if (found == starts.rend()) {
    return starts.size() == kMaxStarts && sighting.start_count < starts.front().count;
  }
  return sighting.progress <= (found == starts.rbegin() ? progress : std::prev(found)->progress);
}

Result<Lineage> ClaimLineage(Log& log, const Identity& identity, std::uint64_t fingerprint) {
  SYNOD_ASSIGN_OR_RETURN(Lineage lineage, LoadLineage(log));
  if (lineage.directory != identity.directory) {
    lineage = {
        .directory = identity.directory, .progress = lineage.progress, .fingerprint = fingerprint};
  }
  if (lineage.starts.size() == kMaxStarts) ForgetAStart(lineage);
  lineage.starts.push_back({identity.start_count, identity.start, lineage.progress});
  SYNOD_RETURN_IF_ERROR(log.Store({LineageRecord(lineage)}));
  return lineage;
}

Result<Sightings> LoadSightings(Log& log) {
  SYNOD_ASSIGN_OR_RETURN(const auto bytes, log.LoadState(kNodeGroup, kSightingsKey));
  stored::Sightings in;
  if (bytes && !in.ParseFromString(*bytes)) return MalformedLineage();
  Sightings sightings;
  for (const stored::Sightings::Sighting& one : in.sightings()) {
    sightings.emplace_back(NodeId{one.node()},
                           Sighting{DirectoryId{one.directory()}, one.start_count(),
                                    StartId{one.start()}, one.progress()});
  }
  return sightings;
}

Record LineageRecord(const Lineage& lineage) {
  stored::Lineage out;
  out.set_directory(lineage.directory.value());
  for (const Lineage::Start& start : lineage.starts) {
    stored::Lineage::Start& added = *out.add_starts();
    added.set_count(start.count);
    added.set_id(start.id.value());
    added.set_progress(start.progress);
  }
  out.set_fingerprint(lineage.fingerprint);
  out.set_founded_at(lineage.founded_at);
  out.set_old_copy(lineage.old_copy.substr(0, kMaxReasonLength));
  out.set_fork(lineage.fork.substr(0, kMaxReasonLength));
  return {RecordKind::kState, kNodeGroup, kLineageKey, out.SerializeAsString()};
}

Record ProgressRecord(const Lineage& lineage) {
  std::string meta;
  PutVarint(meta, lineage.progress);
  return {RecordKind::kState, kNodeGroup, kProgressKey, std::move(meta)};
}

Record SightingsRecord(const Sightings& sightings) {
  stored::Sightings out;
  for (const auto& [node, sighting] : sightings) {
    stored::Sightings::Sighting& added = *out.add_sightings();
    added.set_node(node.value());
    added.set_directory(sighting.directory.value());
    added.set_start_count(sighting.start_count);
    added.set_start(sighting.start.value());
    added.set_progress(sighting.progress);
  }
  return {RecordKind::kState, kNodeGroup, kSightingsKey, out.SerializeAsString()};
}

}  // namespace synod
