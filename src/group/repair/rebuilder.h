#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "base/reporter.h"
#include "group/apply/applier.h"
#include "group/calls/call_queue.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/log_trimmer.h"
#include "group/env/repair_counter.h"
#include "group/env/settings.h"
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

  Rebuilder(GroupId group, const GroupSettings& settings, const Reporter& reporter,
            const CallQueueEnv& queue_env, RepairCounter& repairs, const Instance& instance,
            Applier& applier, const CheckpointStore& store, const LogTrimmer& trimmer,
            ExecutionSupervisor& supervisor)
      : group_(group),
        settings_(settings),
        reporter_(reporter),
        repairs_(repairs),
        instance_(instance),
        applier_(applier),
        store_(store),
        trimmer_(trimmer),
        supervisor_(supervisor),
        calls_(group, queue_env) {}

  Calls& calls() { return calls_; }

  // Ends a rebuild that has succeeded or failed. Before Advance.
  void FinishInstalled(const Applier::Progress& progress);

  // `unobtainable` is zero, or a damaged instance that no peer has in its log.
  void Advance(const Applier::Progress& progress, InstanceId unobtainable);

  // Zero unless a checkpoint is needed. It must then cover this instance.
  InstanceId at_least() const { return at_least_; }

  // Whether a peer's `checkpoint` is the one that is needed.
  bool CanUse(const Checkpoint& checkpoint) const;

  // Whom to ask. Zero if nothing is needed, or nobody is up.
  NodeId source() const { return source_; }
  void TryAnotherSource();

  // A peer's checkpoint, asked for or not, has become durable.
  void Install(std::shared_ptr<const Checkpoint> checkpoint);

  bool active() const { return at_least_ != 0 || installed_.has_value(); }

  // What is damaged, and what its repair waits for.
  Status Describe() const;

 private:
  // A rebuild whose checkpoint the state machines are being restored from.
  struct Installed {
    std::uint64_t restores;  // As in Applier::Progress, once it is restored.
    InstanceId instance;
    std::uint64_t call;  // The call that the rebuild answers, or zero.
    Status cause;        // OK if a caller asked.
    bool from_peer = true;
  };

  void AnswerWithoutPeers(const Applier::Progress& progress);
  void FindDamage(const Applier::Progress& progress, InstanceId unobtainable);
  InstanceId NeededInstance(const Applier::Progress& progress, InstanceId unobtainable) const;
  bool MustRebuildAlone() const;
  bool NeedsCheckpointToTrim(const Applier::Progress& progress) const;
  std::vector<NodeId> Sources() const;
  void NextSource();

  const GroupId group_;
  const GroupSettings& settings_;
  const Reporter& reporter_;
  RepairCounter& repairs_;
  const Instance& instance_;
  Applier& applier_;
  const CheckpointStore& store_;
  const LogTrimmer& trimmer_;
  ExecutionSupervisor& supervisor_;
  Calls calls_;
  Status damage_;
  InstanceId at_least_ = 0;
  NodeId source_;
  NodeId last_source_;  // If the damage outlasts its checkpoint, the next source is asked.
  std::size_t failed_sources_ = 0;  // Since a checkpoint has been needed.
  std::optional<Installed> installed_;
  bool asked_on_arrival_ = false;
};

}  // namespace synod
