// The logs that are left of one cluster.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "node/backup/force_new_cluster.h"
#include "node/backup/survey.h"

namespace synod::offline {

struct Survivor {
  StoredLog log;
  Survey survey;
  std::string data_dir;  // As it was named. A log that was set aside lies within it.
  bool local = false;    // `data_dir` is the first one, whose state machines' files will be used.
};

// Reads data directories, and the logs that were set aside in them. It changes none, and keeps
// nodes out of them while it lives.
class Survivors {
 public:
  // Fails if a directory is missing, in use or a backup, if two are of different clusters, or if
  // the `first` cannot be read. Any other log that is of no use is left out, with the reason.
  static Result<Survivors> Read(FileSystem& files, const std::string& first,
                                const ForceNewClusterOptions& options);

  Survivor& first() const { return *read_.front(); }

  // The logs of the cluster. The first directory is not among them if it never knew a cluster.
  const std::vector<Survivor*>& usable() const { return usable_; }
  const std::vector<Remains::Source>& sources() const { return sources_; }

 private:
  Survivors(FileSystem& files, const ForceNewClusterOptions& options)
      : files_(&files), options_(&options) {}

  Result<std::vector<std::string>> Claim(const std::string& data_dir, bool is_first);
  Result<Survivor*> Load(const std::string& directory, const std::string& data_dir, bool local);
  Status Admit(const std::string& directory, const Result<Survivor*>& loaded, bool named);

  FileSystem* files_;
  const ForceNewClusterOptions* options_;
  std::vector<std::unique_ptr<File>> locks_;
  std::vector<std::unique_ptr<Survivor>> read_;
  std::vector<Survivor*> usable_;
  std::vector<Remains::Source> sources_;
};

}  // namespace synod::offline
