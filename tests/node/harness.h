// Nodes on real threads, sockets and files, in one process.
#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "support/must.h"
#include "synod/synod.h"

namespace synod::test {

inline constexpr Smid kJournal{1};
inline constexpr GroupId kGroup{0};
inline constexpr NodeId kOne{1};
inline constexpr NodeId kTwo{2};
inline constexpr NodeId kThree{3};
inline constexpr NodeId kFour{4};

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

std::vector<NodeId> Nodes(const std::vector<int>& ids);

inline auto HasMembers(const std::vector<int>& voters, const std::vector<int>& observers = {}) {
  return testing::FieldsAre(Nodes(voters), Nodes(observers), testing::_);
}

// Waits until `node` knows that it is among the members of `group`.
[[nodiscard]] bool Joins(const PNode& node, GroupId group = kGroup);

// Waits until `node` knows its cluster, and that it is not.
[[nodiscard]] bool Leaves(const PNode& node, GroupId group = kGroup);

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
  std::string text() const;
  bool Said(std::string_view part) const { return text().find(part) != std::string::npos; }

 private:
  mutable std::mutex mutex_;
  std::string lines_;
};

// What a node has told a subscriber. It may outlive the node, or the node it.
class Events {
 public:
  explicit Events(PNode& node);

  std::vector<Event> Of(EventKind kind, GroupId group) const;

  // Waits for such an event, and returns the first. Throws if none comes.
  Event Await(EventKind kind, GroupId group,
              const std::function<bool(const Event&)>& matches = {}) const;

 private:
  struct Shared {
    std::mutex mutex;
    std::vector<Event> events;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

// The nodes 1 to `size`, each with a Journal, in a temporary directory. None is started yet.
class Cluster {
 public:
  explicit Cluster(int size, const Journal::Hook& hook = {});
  ~Cluster();

  Options& options(int id) { return options_.at(id - 1); }
  void Configure(const std::function<void(Options&)>& change);
  const RecordingLogger& log() const { return *logger_; }

  // Makes room for one more node, which will join knowing only `contact`. Returns its id.
  int AddJoiner(int contact);

  // These throw if a node does not start.
  PNode& Start(int id);
  void StartAll();

  // Waits until each node counts on all the others. All must be running.
  void AwaitPeers();

  void Stop(int id) { nodes_.at(id - 1).reset(); }
  void Wipe(int id);  // Stops it first.
  PNode& node(int id) { return *nodes_.at(id - 1); }
  int AwaitMaster(GroupId group = kGroup);

 private:
  std::string directory_;
  std::shared_ptr<RecordingLogger> logger_ = std::make_shared<RecordingLogger>();
  std::vector<Options> options_;
  std::vector<std::unique_ptr<PNode>> nodes_;
};

}  // namespace synod::test
