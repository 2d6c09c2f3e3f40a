#pragma once

#include <sys/resource.h>

namespace samples {

// Clients must not take the file descriptors that the log, a database and the peers need.
inline constexpr rlim_t kFilesForTheNode = 300;

// Raises the limit on open files as far as it may, and returns it.
inline rlim_t RaiseFileLimit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &files) != 0) getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur;
}

}  // namespace samples
