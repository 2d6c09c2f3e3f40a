#include "ctl/read_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "ctl/failure.h"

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

}  // namespace synod::ctl
