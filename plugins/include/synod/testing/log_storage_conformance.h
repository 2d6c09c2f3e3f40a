// Checks a LogStorage against its contract. It needs no test framework. See docs/log-storage.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "synod/export.h"
#include "synod/log_storage.h"

namespace synod::testing {

struct LogStorageConformanceOptions {
  // Cuts the power of the storage that is open: it drops some or all of what is not synced, and
  // lets nothing more reach the disk. It may run beside Write, which must then still return. The
  // storage is destroyed next, and opened again.
  std::function<void(const LogStorageOptions&)> crash{};

  // The crash checks fail without `crash`, unless this is set. Then nothing checks that `sync`
  // makes a write durable, or that a crash keeps writes whole and in order. Safety rests on both.
  bool skip_crash_checks = false;

  // Each check begins with a new directory under the system's temporary one. A storage that keeps
  // its data elsewhere is emptied with this, after each check, while it is closed.
  std::function<void(const LogStorageOptions&)> erase{};

  std::uint64_t seed = 1;

  // Less will do if it is 2 MiB above the Limits::max_value_bytes of every node.
  std::size_t largest_value_bytes = std::size_t{80} << 20;

  // The names of the checks to run. Empty means all.
  std::vector<std::string> only{};
};

SYNOD_EXPORT std::vector<std::string> ListLogStorageChecks();

// Needs about 400 MB. A call that never returns hangs it. A failure's message has a line
// "<check>: <what went wrong>" for each check that failed.
SYNOD_EXPORT Status CheckLogStorage(const LogStorageFactory& factory,
                                    const LogStorageConformanceOptions& options);

}  // namespace synod::testing
