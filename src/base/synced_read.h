// Tells a sector that has gone bad from a disk that is away.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/file_system.h"

namespace synod {

// Like File::ReadAt, for a reader that can repair damage. `file` is open at `path`, in or below the
// data directory `data_dir`.
//
// A bad sector is Corruption. Both it and a lost cable are EIO, so a sector counts as bad only if
// the read fails twice, and each time the disk then delivers other files. Any other failure is
// returned as it came, and may pass.
Result<std::string> ReadSynced(FileSystem& files, const std::string& data_dir, File& file,
                               const std::string& path, std::uint64_t offset, std::size_t size);

}  // namespace synod
