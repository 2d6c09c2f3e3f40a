#include "node/datadir/identity.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "node/datadir/identity.pb.h"

namespace synod {
namespace {

constexpr std::uint32_t kFormatVersion = 1;
constexpr std::uint32_t kFormatWithDepartures = 2;
constexpr std::uint64_t kIdentityKey = 1;
constexpr std::size_t kMaxAddressBookBytes = std::size_t{48} << 10;
constexpr std::size_t kMaxSoftwareBytes = std::size_t{10} << 10;

// Until the cluster is founded nothing has been agreed or stored, so a mistake can be corrected.
Status CheckAgainst(const Identity& identity, const Options& options) {
  if (identity.node == NodeId{}) {
    return Error(StatusCode::kForeignDirectory, options.data_dir,
                 " is an unfinished backup. Take the backup again, and restore that");
  }
  if (identity.node != options.node_id) {
    return Error(StatusCode::kForeignDirectory, options.data_dir, " belongs to node ",
                 identity.node, ", not to node ", options.node_id,
                 ". Correct node_id or data_dir; a new node needs an empty directory");
  }
  if (identity.roster.empty()) return Status::Ok();
  if (identity.cluster_name != options.cluster_name) {
    return Error(
        StatusCode::kForeignDirectory, options.data_dir, " belongs to the cluster \"",
        identity.cluster_name, "\", not to \"", options.cluster_name,
        "\". Correct cluster_name or data_dir; to join another cluster, use an empty directory");
  }
  if (identity.group_count != options.group_count) {
    return Error(StatusCode::kInvalidArgument, "group_count is ", options.group_count, ", but ",
                 options.data_dir, " was made with ", identity.group_count,
                 ", and a change would move keys between groups");
  }
  return Status::Ok();
}

}  // namespace

Result<Identity> ParseIdentity(const std::string& bytes, const std::string& directory) {
  stored::Identity stored;
  if (!stored.ParseFromString(bytes)) {
    // The record's checksum has held, so this is no damage.
    return Error(StatusCode::kUnsupported, "the identity in ", directory,
                 " is malformed, or was written by a later release");
  }
  const bool has_departures = stored.format_version() == kFormatWithDepartures;
  if (stored.format_version() != kFormatVersion && !has_departures) {
    return Error(StatusCode::kUnsupported, directory, " holds records of format ",
                 stored.format_version(), ", and this release reads formats ", kFormatVersion,
                 " and ", kFormatWithDepartures);
  }
  Identity identity{
      stored.cluster_name(), NodeId{stored.node()}, DirectoryId{stored.directory()},
      stored.group_count(),  stored.start_count(),  Duration(stored.longest_grant_ns())};
  identity.has_departures = has_departures;
  for (const auto& member : stored.roster()) {
    identity.roster[NodeId{member.node()}] = DirectoryId{member.directory()};
  }
  for (const auto& learned : stored.addresses()) {
    identity.addresses[NodeId{learned.node()}] = learned.address();
  }
  identity.former_clusters.assign(stored.former_clusters().begin(), stored.former_clusters().end());
  for (const auto& report : stored.software()) {
    Software& software = identity.software[NodeId{report.node()}];
    software = {report.release(), report.application_version(), {}, report.fewest_members()};
    for (const std::uint64_t smid : report.smids()) software.smids.emplace_back(smid);
  }
  return identity;
}

std::uint64_t ClusterIdOf(const Roster& roster) {
  std::uint64_t id = 0;
  for (const auto& [node, directory] : roster) {
    id = HashNumber(directory.value(), HashNumber(node.value(), id)) | 1;
  }
  return id;
}

Membership FoundersOf(const Identity& identity) {
  Membership founders{.version = identity.roster.empty() ? 0U : 1U, .seats = identity.roster};
  for (const auto& [node, directory] : identity.roster) founders.voters.push_back(node);
  return founders;
}

Result<std::optional<Identity>> LoadIdentity(Log& log, const std::string& directory) {
  SYNOD_ASSIGN_OR_RETURN(const auto stored, log.LoadState(kNodeGroup, kIdentityKey));
  if (!stored) return std::nullopt;
  SYNOD_ASSIGN_OR_RETURN(Identity identity, ParseIdentity(*stored, directory));
  return identity;
}

Result<Identity> ClaimIdentity(Log& log, const Options& options, std::uint64_t random) {
  SYNOD_ASSIGN_OR_RETURN(const auto stored, LoadIdentity(log, options.data_dir));
  Identity identity;
  if (stored) {
    identity = *stored;
    SYNOD_RETURN_IF_ERROR(CheckAgainst(identity, options));
  } else {
    identity.node = options.node_id;
    identity.directory = DirectoryId{random | 1};
  }
  identity.cluster_name = options.cluster_name;
  identity.group_count = options.group_count;
  ++identity.start_count;
  identity.longest_grant = std::max<Duration>(identity.longest_grant, options.lease);
  identity.start = StartId{HashNumber(identity.start_count, random) | 1};
  SYNOD_RETURN_IF_ERROR(log.Store({IdentityRecord(identity)}));
  return identity;
}

Record IdentityRecord(const Identity& identity) {
  stored::Identity stored;
  stored.set_format_version(identity.has_departures ? kFormatWithDepartures : kFormatVersion);
  stored.set_cluster_name(identity.cluster_name);
  stored.set_node(identity.node.value());
  stored.set_directory(identity.directory.value());
  stored.set_group_count(identity.group_count);
  stored.set_start_count(identity.start_count);
  stored.set_longest_grant_ns(identity.longest_grant.count());
  for (const auto& [node, directory] : identity.roster) {
    stored::Identity::Member* member = stored.add_roster();
    member->set_node(node.value());
    member->set_directory(directory.value());
  }
  for (const std::uint64_t former : identity.former_clusters) stored.add_former_clusters(former);
  std::size_t bytes = 0;
  for (const auto& [node, address] : identity.addresses) {
    bytes += 16 + address.size();
    if (bytes > kMaxAddressBookBytes) break;  // The others are learned again from these.
    stored::Identity::Address* learned = stored.add_addresses();
    learned->set_node(node.value());
    learned->set_address(address);
  }
  bytes = 0;
  for (const auto& [node, software] : identity.software) {
    stored::Identity::Software report;
    report.set_node(node.value());
    report.set_release(software.release);
    report.set_application_version(software.application_version);
    report.set_fewest_members(software.fewest_members);
    for (const Smid smid : software.smids) report.add_smids(smid.value());
    bytes += 4 + report.ByteSizeLong();
    if (bytes > kMaxSoftwareBytes) break;  // The others are unknown until they are heard again.
    *stored.add_software() = std::move(report);
  }
  return {RecordKind::kState, kNodeGroup, kIdentityKey, stored.SerializeAsString()};
}

}  // namespace synod
