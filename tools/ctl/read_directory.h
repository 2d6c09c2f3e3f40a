// What verify and dump share.
#pragma once

#include <optional>
#include <string>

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

}  // namespace synod::ctl
