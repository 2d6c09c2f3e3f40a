#pragma once

#include <algorithm>
#include <cstdint>

#include "base/check.h"
#include "base/file_system.h"

namespace synod::storage {

// Like File::Allocate, but asks for nothing if the file has the space. XFS wants room for the whole
// request before it looks at what is allocated, so on a full disk it would refuse.
inline Status EnsureAllocated(File& file, std::uint64_t size) {
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t length, file.Size());
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t stored, file.StoredBytes());
  return std::min(length, stored) >= size ? Status::Ok() : file.Allocate(size);
}

}  // namespace synod::storage
