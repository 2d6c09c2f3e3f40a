#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "node/api/call_checks.h"
#include "node/api/status_reader.h"
#include "node/control/damage_watch.h"
#include "node/control/node_control.h"
#include "node/control/node_resources.h"
#include "node/loop/frame_receiver.h"
#include "node/loop/loop.h"
#include "node/runtime.h"
#include "synod/pnode.h"

namespace synod {

// These need the generated messages, which the node's users can do without.
class Backups;
class ClusterManager;
class ExportServer;
class GroupCalls;
class Routing;

// All the parts of one node, put together on a Runtime. It has no thread or socket of its own, so
// the simulator can run it. PNode's methods call the parts. Thread-safe.
//
// To stop it: Halt, then stop the transport and the executors, then Close. Destroying it without
// that, once nothing will run its tasks, does no I/O and calls nothing back, and so is like a
// crash.
class Node {
 public:
  // Recovers the data directory on the calling thread, then starts the transport and the timers.
  // After a failure it has posted nothing.
  static Result<std::unique_ptr<Node>> Open(Options options, Runtime runtime);

  ~Node();

  // The public calls of this node, but for Stop and ReloadTls. They are for its state machines, and
  // for an owner that brings its own Runtime and stops the node as above.
  PNode& api() { return *api_; }

  const Options& options() const { return options_; }
  NodeResources& resources() { return resources_; }
  const GroupTable& groups() const { return loop_->groups(); }
  GroupCalls& calls() { return *calls_; }
  ClusterManager& cluster() { return *cluster_; }
  Backups& backups() { return *backups_; }
  std::shared_ptr<const ClusterRoster> roster() const { return control_->roster.roster(); }
  NodeStatus status() const { return status_->status(); }

  // What this node knows of a group that it does not hold.
  Result<GroupStatus> StatusOfAbsent(GroupId group) const;
  Result<WallTime> TimeOfAbsent(GroupId group) const;
  bool HasEnded(GroupId group) const;  // Whether it is known to be destroyed.

  // The public calls that concern the whole node, and need more than one of its parts.
  Status TrustDirectory();
  void SetMasterPriority(std::uint32_t priority);
  void SetTrimmingPaused(bool paused);
  void SetSettings(const Settings& settings);  // They must have passed CheckSettings.

  // Whether it founds a cluster by itself, after a short wait, unless it hears of one. If so,
  // `done` runs once either has happened, in a round, so it must only signal.
  bool FoundsAlone(Task done);

  // May come before Halt. Hands every group to another node and takes none again. `done` runs in a
  // round, so it must only signal; it does not run if the node halts first.
  void HandOverAll(Task done);

  // Refuses new calls, calls no more listeners, gives up its groups and tells its peers.
  void Halt();

  // Ends every pending call, on the calling thread, and closes the log.
  Status Close();

 private:
  Node(Options options, Runtime runtime);

  Status Start();
  Result<std::unique_ptr<Log>> OpenLog();
  void OnLogFailure(const Status& why);
  void OnLogRecovery();

  Options options_;  // Fixed after Open.
  const Runtime runtime_;
  const std::unique_ptr<PNode> api_;
  NodeResources resources_;
  DamageWatch damage_;
  Mutex settings_mutex_;  // Keeps two calls of SetSettings from mixing their values.
  bool founds_alone_ = false;

  // Made by Start, in this order, from what it recovers.
  std::shared_ptr<std::unique_ptr<File>> lock_;  // As in Recovery.
  std::unique_ptr<Log> log_;
  std::unique_ptr<NodeControl> control_;
  std::unique_ptr<Loop> loop_;
  std::optional<FrameReceiver> receiver_;
  std::optional<StatusReader> status_;
  std::unique_ptr<Routing> routing_;
  std::unique_ptr<GroupCalls> calls_;
  std::unique_ptr<ClusterManager> cluster_;
  std::unique_ptr<ExportServer> exports_;
  std::unique_ptr<Backups> backups_;
};

}  // namespace synod
