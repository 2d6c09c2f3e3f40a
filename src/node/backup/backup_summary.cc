#include "node/backup/backup_summary.h"

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"
#include "base/time.h"
#include "node/datadir/identity.pb.h"
#include "storage/file_names.h"

namespace synod {
namespace {

constexpr std::string_view kBackupMagic = "SYNODBAK";
constexpr std::uint32_t kBackupVersion = 1;
constexpr std::uint64_t kMaxSummaryBytes = std::uint64_t{1} << 30;

Remains RemainsIn(const stored::Backup& body) {
  Remains remains{body.cluster_name(), NodeId{body.node()}, body.group_count(),
                  std::chrono::system_clock::time_point(Duration(body.time_ns()))};
  for (const stored::Backup::Group& in : body.groups()) {
    GroupMembers members{.version = in.version()};
    for (const std::uint64_t node : in.voters()) members.voters.emplace_back(node);
    for (const std::uint64_t node : in.observers()) members.observers.emplace_back(node);
    remains.groups.push_back(
        {GroupId{in.id()}, std::move(members), /*held=*/true, in.instance(), in.instance()});
  }
  return remains;
}

}  // namespace

Status ClaimEmptyDirectory(FileSystem& files, const std::string& directory) {
  if (directory.empty() || directory.find('\0') != std::string::npos) {
    return {StatusCode::kInvalidArgument, "the directory's name is empty or holds a NUL byte"};
  }
  SYNOD_RETURN_IF_ERROR(files.CreateDirectories(directory));
  SYNOD_ASSIGN_OR_RETURN(std::vector<std::string> names, files.List(directory));
  std::erase(names, "lost+found");
  if (names.empty()) return files.MakePrivate(directory);
  return Error(StatusCode::kForeignDirectory, directory, " holds \"", names.front(),
               "\"; give a new or empty directory");
}

Status WriteBackupSummary(FileSystem& files, const std::string& directory, const Remains& remains) {
  stored::Backup body;
  body.set_cluster_name(remains.cluster_name);
  body.set_node(remains.node.value());
  body.set_group_count(remains.group_count);
  body.set_time_ns(Duration(remains.backup_time->time_since_epoch()).count());
  for (const Remains::Group& group : remains.groups) {
    stored::Backup::Group& out = *body.add_groups();
    out.set_id(group.id.value());
    out.set_instance(group.kept_instance);
    out.set_version(group.members.version);
    for (const NodeId node : group.members.voters) out.add_voters(node.value());
    for (const NodeId node : group.members.observers) out.add_observers(node.value());
  }
  const std::string covered = Text(RawBytes(kBackupVersion), body.SerializeAsString());
  const std::string path = Text(directory, "/", storage::kBackupName);
  SYNOD_ASSIGN_OR_RETURN(const auto file, files.Open(path + ".tmp", OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(0, Text(kBackupMagic, RawBytes(Hash(covered)), covered)));
  SYNOD_RETURN_IF_ERROR(file->Sync());
  SYNOD_RETURN_IF_ERROR(files.Rename(path + ".tmp", path));
  return files.SyncDirectory(directory);
}

Result<Remains> ReadBackupSummary(FileSystem& files, const std::string& directory) {
  const std::string path = Text(directory, "/", storage::kBackupName);
  const Status damaged = Error(StatusCode::kCorruption, path, " is damaged");
  const auto file = files.Open(path, OpenMode::kRead);
  if (file.status().code() == StatusCode::kNotFound) {
    return Error(StatusCode::kNotFound, directory, " is no backup, or an unfinished one: ", path,
                 " is missing");
  }
  SYNOD_RETURN_IF_ERROR(file.status());
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file.value()->Size());
  if (size > kMaxSummaryBytes) return damaged;
  SYNOD_ASSIGN_OR_RETURN(const std::string bytes, file.value()->ReadAt(0, size));
  Decoder in(bytes);
  const std::string_view magic = in.Take(kBackupMagic.size());
  const auto checksum = in.Fixed<std::uint64_t>();
  if (magic != kBackupMagic || checksum != Hash(in.rest())) return damaged;
  if (const auto version = in.Fixed<std::uint32_t>(); version != kBackupVersion) {
    return Error(StatusCode::kUnsupported, path, " has format ", version,
                 ", and this release reads format ", kBackupVersion);
  }
  stored::Backup body;
  if (!body.ParseFromArray(in.rest().data(), static_cast<int>(in.rest().size()))) return damaged;
  return RemainsIn(body);
}

}  // namespace synod
