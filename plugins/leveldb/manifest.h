#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>

namespace synod::ldb {

// Which files one of LevelDB's manifests names, as far as its records are sound. Tables and
// write-ahead files are numbered from one counter.
struct Manifest {
  // Nothing if a sound record cannot be understood.
  static std::optional<Manifest> Parse(std::string_view file);

  std::size_t sound_bytes = 0;
  std::set<std::uint64_t> ever_named;

  // The sequence number of the last change that has gone into a table. Every change in the
  // write-ahead files that are still needed has a higher one. The opening that began the manifest
  // states it, and later tables have it in their first keys: see Handle::Write.
  std::uint64_t stored_sequence = 0;

  // After its last sound record, the data is in these tables, and in the write-ahead files from
  // this one on.
  std::set<std::uint64_t> tables;
  std::uint64_t write_ahead_file = 0;
};

}  // namespace synod::ldb
