#pragma once

#include <string>

namespace synod {

// For a group that finds that the node's data directory cannot be trusted. The node then takes no
// more part, even after a restart. Any thread, with no lock held: these may run a round.
class DirectoryAlarm {
 public:
  virtual ~DirectoryAlarm() = default;

  virtual void ReportOldCopy(std::string why) = 0;
  virtual void ReportFork(std::string why) = 0;  // The directory belongs to another history.
};

}  // namespace synod
