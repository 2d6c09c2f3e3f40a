#include "bench/directory.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>

#include "bench/process.h"

namespace bench {

ScratchDirectory::ScratchDirectory(const std::filesystem::path& parent) {
  struct statfs disk{};
  Require(statfs(parent.c_str(), &disk) == 0, "--dir=" + parent.string());
  if (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC) {
    throw std::runtime_error("--dir=" + parent.string() +
                             " is in memory, where a sync costs nothing; choose a real disk");
  }
  std::string pattern = parent / "synod-bench-XXXXXX";
  Require(mkdtemp(pattern.data()) != nullptr, "--dir=" + parent.string());
  path_ = pattern;
}

ScratchDirectory::~ScratchDirectory() {
  const int directory = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  std::error_code error;
  std::filesystem::remove_all(path_, error);
  if (error) std::cerr << "cannot remove " << path_ << ": " << error.message() << '\n';
  // The next run must not pay for committing the removal of gigabytes.
  fsync(directory);
  close(directory);
}

}  // namespace bench
