// Nodes on real threads, sockets and files, in one process.
#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "synod/synod.h"

namespace synod::test {

inline constexpr Smid kJournal{1};
inline constexpr GroupId kGroup{0};

// Waits up to a minute.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

MATCHER_P2(FailsWith, code, text, "") {
  Status status;
  if constexpr (requires { arg.status(); }) {
    status = arg.status();
  } else {
    status = arg;
  }
  *result_listener << status.ToString();
  return status.code() == code && status.message().find(text) != std::string::npos;
}

// Appends each value to a text, and answers with the text's length.
class Journal : public StateMachine {
 public:
  // Runs before each command, which fails if it does.
  using Hook = std::function<Status(const Command&)>;

  explicit Journal(Hook hook = {}) : hook_(std::move(hook)) {}

  Result<std::string> Execute(const Command& command) override;
  Result<std::string> Query(std::string_view /*query*/) const override { return text_; }
  Result<Snapshot> TakeSnapshot() override;
  Status Restore(SnapshotReader& in) override;
  const std::string& text() const { return text_; }

 private:
  Hook hook_;
  std::string text_;
};

class RecordingLogger final : public Logger {
 public:
  void Log(LogLevel level, std::string_view message) override;
  bool Said(std::string_view text) const;

 private:
  mutable std::mutex mutex_;
  std::string lines_;
};

// The nodes 1 to `size`, each with a Journal, in a temporary directory. None is started yet.
class Cluster {
 public:
  explicit Cluster(int size, const Journal::Hook& hook = {});
  ~Cluster();

  Options& options(int id) { return options_.at(id - 1); }
  void Configure(const std::function<void(Options&)>& change);
  const RecordingLogger& log() const { return *logger_; }

  // These throw if a node does not start.
  PNode& Start(int id);
  void StartAll();

  void Stop(int id) { nodes_.at(id - 1).reset(); }
  PNode& node(int id) { return *nodes_.at(id - 1); }
  int AwaitMaster(GroupId group = kGroup);

 private:
  std::string directory_;
  std::shared_ptr<RecordingLogger> logger_ = std::make_shared<RecordingLogger>();
  std::vector<Options> options_;
  std::vector<std::unique_ptr<PNode>> nodes_;
};

}  // namespace synod::test
