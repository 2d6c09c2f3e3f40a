// Setting a damaged log aside, so that its node can start afresh and nothing is dropped.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"

namespace synod {

struct DamageReport {
  std::optional<std::string> marked;  // What MarkDamaged was told about the present log.
  bool set_aside_before = false;      // The directory holds an earlier log that was set aside.
};

// Before the log is opened. Finishes a SetAside that was interrupted. `directory` may be missing,
// and is refused if it is a backup.
// `companions` are the names, beside the log's own, that belong with it.
Result<DamageReport> InspectDamage(FileSystem& files, const std::string& directory,
                                   const std::vector<std::string>& companions);

// While the log is open. Durably tells the next start that it is damaged. The first reason stays.
// One call of these two at a time.
Status MarkDamaged(FileSystem& files, const std::string& directory, std::string_view why);
Status UnmarkDamaged(FileSystem& files, const std::string& directory);

// While the log is closed. Moves it, with `why`, into a new subdirectory and returns that path. A
// crash leaves the old log whole, or lets InspectDamage finish. Fails with DirectoryLocked.
Result<std::string> SetAside(FileSystem& files, const std::string& directory,
                             const std::vector<std::string>& companions, std::string_view why);

}  // namespace synod
