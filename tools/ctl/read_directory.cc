#include "ctl/read_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>

#include "ctl/failure.h"
#include "node/datadir/recovery.h"

namespace synod::ctl {

SharedLock::SharedLock(const std::string& directory)
    : descriptor_(open((directory + "/LOCK").c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0 && (errno == ENOENT || errno == ENOTDIR)) return;  // No node has run here.
  if (descriptor_ >= 0 && flock(descriptor_, LOCK_SH | LOCK_NB) == 0) return;
  const int error = errno;
  if (descriptor_ >= 0) close(descriptor_);
  if (error != EWOULDBLOCK) {
    Fail(Exit::kFailed, "cannot lock ", directory, ": ", std::generic_category().message(error));
  }
  Require(Error(StatusCode::kDirectoryLocked, directory,
                " is in use by a running node; stop it first, or read a backup"));
}

SharedLock::~SharedLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

offline::Survey SurveyLog(const offline::StoredLog& log, std::optional<GroupId> only,
                          Console& console) {
  return Require(offline::TakeSurvey(log, only, [&](std::uint64_t done, std::uint64_t total) {
    console.Progress(Text("Reading the log: ", ShowBytes(done), " of ", ShowBytes(total)));
  }));
}

SideFiles ListSideFiles(const offline::StoredLog& log) {
  if (!log.Holds(kCheckpointsName)) return {};
  std::vector<std::string> names = Require(log.files().List(CheckpointDirectory(log.directory())));
  std::ranges::sort(names);
  SideFiles found;
  for (const std::string& name : names) {
    if (name.ends_with("-results")) found.journals.push_back(name);
    if (name.starts_with("export-")) found.exports.push_back(name);
  }
  return found;
}

Json SideFilesJson(const SideFiles& files) {
  return {{"result_journals", files.journals}, {"exports", files.exports}};
}

void ShowSideFiles(const SideFiles& files, Console& console) {
  if (!files.journals.empty()) {
    console.Line("Not checked: ", Counted(files.journals.size(), "journal"),
                 " of requests' results, such as ", kCheckpointsName, "/", files.journals.front(),
                 ". A node uses what is sound of them.");
  }
  for (const std::string& name : files.exports) {
    console.Line("Not checked: ", kCheckpointsName, "/", name,
                 ", a copy for a backup. The next start removes it.");
  }
}

}  // namespace synod::ctl
