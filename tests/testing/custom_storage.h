// Nodes whose log is in a LogStorage.
#pragma once

#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "cluster/process.h"
#include "node/backup/force_new_cluster.h"
#include "support/free_port.h"
#include "synod/transport.h"
#include "testing/leveldb_power.h"
#include "testing/shared.h"

namespace synod::test {

namespace fs = std::filesystem;

inline constexpr LogRange kEveryEntry{kGroup, 1, ~std::uint64_t{0}};

inline LogRecord HeadOf(const MemoryLog& disk) {
  const GroupId group{kEveryEntry.last};
  const std::uint64_t key = kEveryEntry.last - 1;
  return {LogRecord::Kind::kState, group, key, Must(disk.Open()->ReadState(group, key)).value()};
}

inline void Put(const MemoryLog& disk, const LogRecord& record) {
  Must(disk.Open()->Write({&record, 1}, {}));
}

inline std::map<std::string, std::string> FilesUnder(const std::string& directory) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    files[entry.path()] = entry.is_regular_file() ? ReadFile(entry.path()) : "";
  }
  return files;
}

#ifdef __SANITIZE_THREAD__
// ThreadSanitizer cannot see the atomics by which LevelDB orders reads beside writes.
class OneCallAtATime final : public StorageProxy {
 public:
  using StorageProxy::StorageProxy;

  Status Write(std::span<const LogRecord> records, const WriteRecordsOptions& options) override {
    const std::lock_guard lock(mutex_);
    return StorageProxy::Write(records, options);
  }
  Result<std::vector<Bytes>> ReadEntries(const LogRange& range,
                                         const ReadEntriesOptions& options) override {
    const std::lock_guard lock(mutex_);
    return StorageProxy::ReadEntries(range, options);
  }
  Result<std::optional<Bytes>> ReadState(GroupId group, std::uint64_t key) override {
    const std::lock_guard lock(mutex_);
    return StorageProxy::ReadState(group, key);
  }
  Status Trim(const LogRange& range) override {
    const std::lock_guard lock(mutex_);
    return StorageProxy::Trim(range);
  }

 private:
  std::mutex mutex_;
};
#endif

// Polls on the LevelDB example, unless `change_` says otherwise.
class CustomStorageTest : public ::testing::Test {
 protected:
  void Start(int nodes) {
    const auto configure = [this](Options& options, const std::string&) {
      RegisterPoll(options);
      UseLevelDbLog(options);
#ifdef __SANITIZE_THREAD__
      options.log_storage = [open = options.log_storage](const LogStorageOptions& place) {
        return std::make_unique<OneCallAtATime>(Must(open(place)));
      };
#endif
      if (change_) change_(options);
      data_dirs_[options.node_id] = options.data_dir;
    };
    cluster_ = Must(TestCluster::Start({.nodes = nodes, .configure = configure}));
  }

  void UseStorage(LogStorageFactory factory) {
    change_ = [factory = std::move(factory)](Options& options) { options.log_storage = factory; };
  }

  void UseDisk(const MemoryLog& disk) {
    UseStorage([disk](const LogStorageOptions&) { return disk.Open(); });
  }

  std::string Vote(NodeId via = kOne) { return Propose(*cluster_, via, kPoll, "ada"); }
  std::string Votes(NodeId via = kOne) { return Read(*cluster_, via, kPoll, "ada"); }
  Status Disk() { return Must(cluster_->node(kOne)->GetNodeStatus()).disk; }

  std::function<void(Options&)> change_;
  std::map<NodeId, std::string> data_dirs_;
  std::unique_ptr<TestCluster> cluster_;
};

}  // namespace synod::test
