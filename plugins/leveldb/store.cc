// Joins the database of one SMID to its node.

#include <leveldb/env.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "compactor.h"
#include "database.h"
#include "rebuilder.h"
#include "replica.h"
#include "sweeper.h"
#include "synod/plugins/leveldb.h"
#include "synod/queued_logger.h"

namespace synod {
namespace ldb {
namespace {

// `start` constructs something that starts a thread.
template <typename Start>
Status StartThread(const std::string& name, Start start) {
  try {
    start();
    return Status::Ok();
  } catch (const std::system_error& error) {
    return {StatusCode::kIoError,
            "cannot start the " + name + " thread: " + error.what() +
                "; raise the limit on threads (`ulimit -u`, or the cgroup's pids.max)"};
  }
}

// LevelDB would start its one thread at the first compaction, and throw if it cannot. That leaves a
// mutex of the whole process locked, so there is no second try.
Status StartLevelDbThread() {
  static const Status started =
      StartThread("LevelDB", [] { leveldb::Env::Default()->Schedule([](void*) {}, nullptr); });
  return started;
}

// The database logs its errors under its lock, so they go through a queue that never blocks.
// Extensions are made before the node, and so cannot use the node's queue.
Result<std::shared_ptr<QueuedLogger>> StartLogger(const Options& options) {
  return QueuedLogger::Start(options.logger ? options.logger : NewStandardErrorLogger(),
                             "LevelDB plugin: ");
}

// Nothing else shows that a database was deleted: its groups just find it empty.
void WarnIfMissing(const std::string& directory, const Options& options, Smid smid,
                   Logger& logger) {
  const std::filesystem::path manifest = std::filesystem::path(options.data_dir) / "synod.manifest";
  std::error_code unknown;
  if (options.log_level > LogLevel::kWarning || !std::filesystem::exists(manifest, unknown)) return;
  if (std::filesystem::exists(directory, unknown) || unknown) return;
  logger.Log(LogLevel::kWarning,
             directory + " is missing, as is to be expected only after a restore or if SMID " +
                 std::to_string(smid.value()) +
                 " is new. Its keys are taken from the log, a checkpoint or other members");
}

class Store final : public Extension {
 public:
  Store(std::shared_ptr<Database> database, std::shared_ptr<QueuedLogger> logger)
      : database_(std::move(database)), logger_(std::move(logger)) {}

  Status OnStart(PNode& node) override {
    Status opened = database_->Open();
    logger_->Flush();
    if (!opened.ok()) return opened;
    const auto sweeper = std::make_shared<Sweeper>(database_);
    node.Subscribe([sweeper](const Event& event) {
      if (event.kind == EventKind::kGroupDestroyed) sweeper->Add(event.group);
    });
    Status started = StartThread("compactor", [&] {
      compactor_ = std::jthread([this, sweeper](const std::stop_token& stop) {
        Compactor(database_).Run(stop, *sweeper);
      });
    });
    if (!started.ok()) return started;
    return StartThread("rebuilder", [&] { rebuilder_.emplace(node, database_, logger_); });
  }

  void OnStop() override {
    rebuilder_.reset();
    database_->Close();
    compactor_ = {};
    logger_->Flush();
  }

 private:
  const std::shared_ptr<Database> database_;
  const std::shared_ptr<QueuedLogger> logger_;
  std::jthread compactor_;
  std::optional<Rebuilder> rebuilder_;
};

// Has the factory of `smid` bind its state machines to a new database.
Result<std::unique_ptr<Extension>> MakeStore(Options& options, Smid smid, LevelDbOptions leveldb) {
  if (leveldb.version == 0) return {StatusCode::kInvalidArgument, "LevelDbOptions::version is 0"};
  if (Status started = StartLevelDbThread(); !started.ok()) return started;
  if (leveldb.directory.empty()) leveldb.directory = "leveldb-" + std::to_string(smid.value());
  // The database's neighbours get its name and a suffix, so that must not end in a slash.
  while (leveldb.directory.size() > 1 && leveldb.directory.ends_with('/')) {
    leveldb.directory.pop_back();
  }
  leveldb.directory = std::filesystem::path(options.data_dir) / leveldb.directory;
  // The database is made and set aside by renaming, which would move a link and not the files.
  if (std::error_code error; std::filesystem::is_symlink(leveldb.directory, error)) {
    const std::filesystem::path target = std::filesystem::canonical(leveldb.directory, error);
    if (error) return {StatusCode::kIoError, leveldb.directory + ": " + error.message()};
    leveldb.directory = target;
  }
  const auto logger = StartLogger(options);
  if (!logger.ok()) return logger.status();
  WarnIfMissing(leveldb.directory, options, smid, *logger.value());
  const auto database = std::make_shared<Database>(std::move(leveldb), nullptr, logger.value());
  for (StateMachineEntry& entry : options.state_machines) {
    if (entry.smid != smid || !entry.factory) continue;
    entry.factory = [database, make = std::move(entry.factory)](GroupId group) {
      std::unique_ptr<StateMachine> machine = make(group);
      if (auto* made = dynamic_cast<LevelDbStateMachine*>(machine.get())) {
        Replica::Bind(*made, database, group);
      }
      return machine;
    };
  }
  return std::make_unique<Store>(database, logger.value());
}

}  // namespace
}  // namespace ldb

// The database is made in PNode::Start, so that copies of `options` share none.
void RegisterLevelDbStateMachine(Options& options, Smid smid, LevelDbFactory factory,
                                 LevelDbOptions leveldb) {
  options.RegisterStateMachine(smid, std::move(factory));
  options.extensions.emplace_back([smid, leveldb = std::move(leveldb)](Options& final_options) {
    return ldb::MakeStore(final_options, smid, leveldb);
  });
}

}  // namespace synod
