// What verify and dump share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ctl/console.h"
#include "node/backup/survey.h"

namespace synod::ctl {

// Keeps nodes out of a directory. Fails if one is in it, and creates no file.
class SharedLock {
 public:
  explicit SharedLock(const std::string& directory);
  SharedLock(const SharedLock&) = delete;
  SharedLock& operator=(const SharedLock&) = delete;
  ~SharedLock();

 private:
  int descriptor_;
};

// As offline::TakeSurvey, with progress on the console.
offline::Survey SurveyLog(const offline::StoredLog& log, std::optional<GroupId> only,
                          Console& console);

// What lies among the checkpoints and is none. Neither kind is damage, or is checked.
struct SideFiles {
  std::vector<std::string> journals;  // Of results. They are never synced.
  std::vector<std::string> exports;   // Made for another node's backup. A start removes them.

  bool empty() const { return journals.empty() && exports.empty(); }
};

SideFiles ListSideFiles(const offline::StoredLog& log);  // Both are sorted.
Json SideFilesJson(const SideFiles& files);
void ShowSideFiles(const SideFiles& files, Console& console);

}  // namespace synod::ctl
