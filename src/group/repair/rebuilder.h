#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "group/apply/applier.h"
#include "group/calls/call_queue.h"
#include "group/env/host.h"
#include "group/repair/execution_supervisor.h"
#include "instance/instance.h"

namespace synod {

// Decides when this replica's state is to be replaced by a peer's checkpoint though its log is not
// behind: a caller has asked, a state machine or the checkpoint is damaged, a damaged value cannot
// be had, or the log of a halted replica must be trimmed. The CheckpointReceiver does the work.
// Loop only, except for the calls.
class Rebuilder {
 public:
  using Calls = CallQueue<std::monostate, Position>;

  Rebuilder(GroupId group, GroupContext& context, const Instance& instance, Applier& applier,
            const Checkpointer& checkpointer, ExecutionSupervisor& supervisor)
      : group_(group),
        context_(context),
        instance_(instance),
        applier_(applier),
        checkpointer_(checkpointer),
        supervisor_(supervisor),
        calls_(group, context.queue_env) {}

  Calls& calls() { return calls_; }

  // Ends a rebuild that has succeeded or failed. Before Advance.
  void FinishInstalled(const Applier::Progress& progress);

  // `unobtainable` is as in ValueRepairer.
  void Advance(const Applier::Progress& progress, InstanceId unobtainable);

  // Zero unless a checkpoint is needed. It must then cover this instance.
  InstanceId at_least() const { return at_least_; }

  // Whom to ask. Zero if nothing is needed, or nobody is up.
  NodeId source() const { return source_; }
  void TryAnotherSource();

  // A peer's checkpoint, asked for or not, has become durable.
  void Install(std::shared_ptr<const Checkpoint> checkpoint);

  bool active() const { return at_least_ != 0 || installed_.has_value(); }

  // What is damaged, and what its repair waits for.
  Status Describe() const;

 private:
  struct Installed {
    std::uint64_t restores;  // As in Applier::Progress, once it is restored.
    InstanceId instance;
    std::uint64_t call;  // The one that it answers, or zero.
    Status cause;
    bool from_peer = true;
  };

  bool MustRebuildAlone() const;
  bool NeedsRelief(const Applier::Progress& progress) const;
  std::vector<NodeId> Sources() const;
  void NextSource();

  const GroupId group_;
  GroupContext& context_;
  const Instance& instance_;
  Applier& applier_;
  const Checkpointer& checkpointer_;
  ExecutionSupervisor& supervisor_;
  Calls calls_;
  Status damage_;
  InstanceId at_least_ = 0;
  NodeId source_;
  std::size_t failed_sources_ = 0;  // Since a checkpoint has been needed.
  std::optional<Installed> installed_;
};

}  // namespace synod
